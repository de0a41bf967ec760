"""Side-by-side measurements. Run them with `make bench`, or `make bench ONLY=probes`."""
