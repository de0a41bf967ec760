"""How Arabic words and roots are written, and when two spellings are the same."""
