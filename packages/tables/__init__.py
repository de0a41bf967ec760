"""Tables of text, and the files that people keep them in."""
