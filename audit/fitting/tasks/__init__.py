"""A label of a bundle as a probing problem: its items, its splits and its flaws."""
