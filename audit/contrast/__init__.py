"""`audit contrast`."""
