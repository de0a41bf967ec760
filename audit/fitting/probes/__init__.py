"""Linear probes on sets of layers, each solved to its optimum."""
