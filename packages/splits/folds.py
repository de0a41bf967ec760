"""Folds: several splits of the same items, in which each item is tested once."""

from collections.abc import Sequence

from wazn.packages.splits.crossed import small_components
from wazn.packages.splits.dealing import deal
from wazn.packages.splits.grouping import comes_from_head, find_groups, heads_of, sentences_of
from wazn.packages.splits.leaks import crossing, held_out_units
from wazn.packages.splits.names import UNUSED
from wazn.packages.tables.table import Table

Units = dict[str, Sequence[str]]
"""For each thing that is held out, every item's key. An empty key binds nothing."""


def units_to_hold_out(items: Table, target: str) -> Units:
    """Groups, and whatever else the items' own split holds out or their label calls for.

    Sentences count unless that split shared them freely: a stray repeat is no licence.
    """
    held, sentences = held_out_units(items), sentences_of(items)
    shared = set(crossing(sentences, items["split"]))
    tested = [
        key in shared for key, s in zip(sentences, items["split"], strict=True) if s == "test"
    ]
    units: Units = {"group": items["group"]}
    if "pattern" in held and "pattern" in items.get("held_out")[0]:
        units["pattern"] = find_groups(items, "pattern")
    if "head" in held or comes_from_head(target):
        units["head"] = heads_of(items)
    if 2 * sum(tested) < len(tested):
        units["sentence"] = sentences
    return {name: keys for name, keys in units.items() if name == "group" or any(keys)}


def deal_folds(units: Units, labels: Sequence[str], count: int, seed: int) -> list[list[str]]:
    """Each fold's split of the items. The items must form at least `count` groups.

    They are dealt to parts with like classes. A fold tests one part, and has the next as dev. Where
    units cut across each other, one of them is dealt, and the items that would carry another from
    split to split go unused in that fold. The unit that leaves most to train on is the one dealt.
    """
    groups, *others = units.values()
    choices = [keys for keys in units.values() if all(keys) and len(set(keys)) >= count]
    if any(crossing(keys, groups) for keys in others):
        choices += filter(None, [small_components(groups, others, 1 / count)])
    else:
        choices = [groups]
    dealt = (deal(keys, labels, [1] * count, seed) for keys in choices)
    return max(
        ([_fold(parts, fold, count, units) for fold in range(count)] for parts in dealt),
        key=lambda folds: min(fold.count("train") for fold in folds),
    )


def _fold(parts: Sequence[int], tested: int, count: int, units: Units) -> list[str]:
    roles = {tested: "test", (tested + 1) % count: "dev"}
    split = [roles.get(part, "train") for part in parts]
    for first, yielding in [("test", ("dev", "train")), ("dev", ("train",))]:
        for keys in units.values():
            taken = {key for key, name in zip(keys, split, strict=True) if key and name == first}
            for item, key in enumerate(keys):
                if key in taken and split[item] in yielding:
                    split[item] = UNUSED
    return split
