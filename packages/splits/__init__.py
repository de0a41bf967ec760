"""Grouped splits: items that share any key stay together."""

from wazn.packages.splits.crossed import assign_crossed
from wazn.packages.splits.dealing import assign
from wazn.packages.splits.grouping import connect
from wazn.packages.splits.leaks import (
    crossing,
    describe_leak,
    describe_shared_sentences,
    held_out_units,
)
from wazn.packages.splits.names import SPLITS, UNUSED, split_name, split_sha256

__all__ = [
    "SPLITS",
    "UNUSED",
    "assign",
    "assign_crossed",
    "connect",
    "crossing",
    "describe_leak",
    "describe_shared_sentences",
    "held_out_units",
    "split_name",
    "split_sha256",
]
