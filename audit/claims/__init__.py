"""Re-check the numbers of a paper, from its tables alone or from its bundles."""
