"""Which layers are selected, and which they are compared with. Both follow from scores alone."""
