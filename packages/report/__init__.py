"""A report's findings as types, and the files that hold them."""
