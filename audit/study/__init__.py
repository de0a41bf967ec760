"""The root-and-pattern study: where each lives, how far apart, and what models answer."""
