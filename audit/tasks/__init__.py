"""A label of a bundle as a probing problem: its items, its flaws and its stored predictions."""
