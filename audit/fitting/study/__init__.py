"""The root-and-pattern study: where each is read, and how far apart they lie."""
