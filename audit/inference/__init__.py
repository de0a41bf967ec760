"""Tests and intervals on predictions, with the split group (the root) as the unit."""
