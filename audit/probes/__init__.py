"""Linear probes on groups of layers, solved in the dual."""
