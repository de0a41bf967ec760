"""Grouped splits: items that share any key stay together."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Sequence

from wazn.packages.errors import InputError, first_few
from wazn.packages.runtime.digests import seeded_hash
from wazn.packages.tables.table import Table

SPLITS = ("train", "dev", "test")

Key = tuple[int | str, ...]


def connect(keys: Sequence[Sequence[Key]]) -> list[Key]:
    """Each item's connected component, where items that share a key are linked.

    Every item needs a key. A component is named by its smallest, so row order doesn't matter.
    """
    parent: dict[Key, Key] = {}

    def find(key: Key) -> Key:
        while parent.setdefault(key, key) != key:
            parent[key] = parent[parent[key]]
            key = parent[key]
        return key

    for own in keys:
        tops = {find(key) for key in own}
        parent.update(dict.fromkeys(tops, min(tops)))
    return [find(own[0]) for own in keys]


def assign(
    groups: Sequence[str], labels: Sequence[str], shares: Sequence[float], seed: int
) -> list[str]:
    """Deal whole groups to train, dev and test, in proportion `shares` within every class.

    Groups are dealt roughly from large to small, each to the split that is furthest behind its
    share *of what has been dealt so far* in the group's classes. Every split so gets its part of
    the frequent roots, and the rare ones even out the classes at the end. The order is jittered
    by the seed, so that seeds also differ in where the largest groups go.
    """
    members: dict[str, Counter[str]] = defaultdict(Counter)
    for group, label in zip(groups, labels, strict=True):
        members[group][label] += 1
    if len(members) < len(SPLITS):
        raise InputError(f"Three splits need three groups, and the items form {len(members)}.")
    fractions = [share / sum(shares) for share in shares]
    class_size = Counter(labels)
    behind = [dict.fromkeys(class_size, 0.0) for _ in SPLITS]
    order = sorted(members, key=lambda g: (-members[g].total() * (2**62 + seeded_hash(seed, g)), g))
    home: dict[str, int] = {}
    empty = set(range(len(SPLITS)))
    for dealt, group in enumerate(order):
        counts = sorted(members[group].items())
        need = [0.0] * len(SPLITS)
        for split, fraction in enumerate(fractions):
            for label, n in counts:
                behind[split][label] += fraction * n
                need[split] += behind[split][label] * n / class_size[label]
        choices = sorted(empty) if len(order) - dealt <= len(empty) else range(len(SPLITS))
        home[group] = chosen = max(choices, key=need.__getitem__)
        empty.discard(chosen)
        for label, n in counts:
            behind[chosen][label] -= n
    return [SPLITS[home[group]] for group in groups]


def crossing(keys: Sequence[str], splits: Sequence[str]) -> list[str]:
    """The keys that occur in more than one split."""
    seen = Counter(key for key, _ in set(zip(keys, splits, strict=True)) if key)
    return sorted(key for key, count in seen.items() if count > 1)


def describe_leak(groups: Sequence[str], splits: Sequence[str]) -> str | None:
    """Say which groups cross splits, if any do."""
    leaking = set(crossing(groups, splits))
    if not leaking:
        return None
    tested = sum(g in leaking and s == "test" for g, s in zip(groups, splits, strict=True))
    return (
        f"The split leaks: {len(leaking):,} of {len(set(groups)):,} groups have items in more "
        f"than one split ({first_few(sorted(leaking), 5)}), {tested:,} test items among them. "
        "Scores on those items are not scores on new roots."
    )


def split_sha256(items: Table) -> str:
    """A digest of which item is in which group and split."""
    columns = [list(items.get(name)) for name in ("id", "surface", "split", "group")]
    return hashlib.sha256(json.dumps(columns).encode()).hexdigest()
