"""What both tools share: item tables, grouped splits, bundles, digests and signatures."""
