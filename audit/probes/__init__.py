"""Linear probes on sets of layers, solved in the dual."""
