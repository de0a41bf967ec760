"""Deal whole groups of items to the splits."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from wazn.packages.errors import InputError
from wazn.packages.runtime.digests import seeded_hash
from wazn.packages.splits.names import SPLITS


def assign(
    groups: Sequence[str], labels: Sequence[str], shares: Sequence[float], seed: int
) -> list[str]:
    """Deal whole groups to train, dev and test."""
    if (count := len(set(groups))) < len(SPLITS):
        raise InputError(f"Three splits need three groups, and the items form {count}.")
    return [SPLITS[part] for part in deal(groups, labels, shares, seed)]


def deal(
    groups: Sequence[str], labels: Sequence[str], shares: Sequence[float], seed: int
) -> list[int]:
    """Each item's part, with whole groups dealt in proportion `shares` within every class.

    Groups are dealt roughly from large to small, each to the split that is furthest behind its
    share *of what has been dealt so far* in the group's classes. Every split so gets its part of
    the frequent roots, and the rare ones even out the classes at the end. The order is jittered
    by the seed, so that seeds also differ in where the largest groups go.
    """
    members: dict[str, Counter[str]] = defaultdict(Counter)
    for group, label in zip(groups, labels, strict=True):
        members[group][label] += 1
    fractions = [share / math.fsum(shares) for share in shares]
    class_size = Counter(labels)
    behind = [dict.fromkeys(class_size, 0.0) for _ in shares]
    order = sorted(members, key=lambda g: (-members[g].total() * (2**62 + seeded_hash(seed, g)), g))
    home: dict[str, int] = {}
    empty = set(range(len(shares)))
    for dealt, group in enumerate(order):
        counts = sorted(members[group].items())
        need = [0.0] * len(shares)
        for split, fraction in enumerate(fractions):
            for label, n in counts:
                behind[split][label] += fraction * n
                need[split] += behind[split][label] * n / class_size[label]
        choices = sorted(empty) if len(order) - dealt <= len(empty) else range(len(shares))
        home[group] = chosen = max(choices, key=need.__getitem__)
        empty.discard(chosen)
        for label, n in counts:
            behind[chosen][label] -= n
    return [home[group] for group in groups]
