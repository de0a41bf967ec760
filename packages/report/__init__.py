"""A report's files."""
