"""Draw another split of a bundle's items, as strict as the one that they have."""

from wazn.packages.splits.crossed import assign_crossed
from wazn.packages.splits.grouping import find_groups, heads_of, sentences_of
from wazn.packages.splits.leaks import crossing, held_out_units
from wazn.packages.splits.names import SPLITS
from wazn.packages.tables.table import Table


def split_again(items: Table, target: str, seed: int) -> list[str]:
    """Each item's new split, or `UNUSED`, in the proportions of the old one.

    Groups are held out, which include the user's. So are patterns and heads if the old split held
    them out, and sentences unless it shared them freely: a stray repeat is no licence.
    """
    old, groups, sentences = items["split"], items["group"], sentences_of(items)
    shared = set(crossing(sentences, old))
    tested = [key in shared for key, split in zip(sentences, old, strict=True) if split == "test"]
    units = held_out_units(items)
    patterns = find_groups(items, "pattern") if "pattern" in units else []
    return assign_crossed(
        groups,
        items[target],
        [old.count(name) for name in SPLITS],
        seed,
        patterns=patterns if patterns and crossing(patterns, groups) else (),
        sentences=sentences if 2 * sum(tested) < len(tested) else (),
        heads=heads_of(items) if "head" in units else (),
    )
