"""Which classes are too rare to score. The rule sees only the labels, so it favours no probe."""

from collections import Counter
from collections.abc import Sequence

from wazn.packages.arrays import Ints

FEWEST_GROUPS = 5
_SHARE_OF_OTHERS = 0.25


def too_rare(labels: Ints, groups: Sequence[str]) -> list[int]:
    """Those in under five groups that also have under a quarter of the others' average size.

    One such item would move macro-F1 by more than any gain. At least two classes are always kept.
    """
    sizes = Counter(labels.tolist())
    spread = Counter(label for label, _ in set(zip(labels.tolist(), groups, strict=True)))
    rare = [
        label
        for label, size in sorted(sizes.items())
        if spread[label] < FEWEST_GROUPS
        and size * (len(sizes) - 1) < _SHARE_OF_OTHERS * (len(labels) - size)
    ]
    return rare if len(sizes) - len(rare) >= 2 else []
