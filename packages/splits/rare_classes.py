"""Give test a group of each class that the deal left out of it."""

from collections import Counter, defaultdict
from collections.abc import Sequence

FEWEST_ITEMS = 10
"""A class with fewer items is too small to be both learnt and tested."""


def with_rare_classes_tested(
    groups: Sequence[str], labels: Sequence[str], split: Sequence[str]
) -> list[str]:
    """The same split, if test has every class. Otherwise each lacking class sends it one group.

    Large groups are dealt first, and train takes the first few of any class. So a class that lies
    in a few large groups can miss test. Test grows by at most half, and no class leaves train.
    """
    home = dict(zip(groups, split, strict=True))
    members: dict[str, Counter[str]] = defaultdict(Counter)
    for group, label in zip(groups, labels, strict=True):
        members[group][label] += 1
    held = Counter(zip(split, labels, strict=True))
    sizes, room = Counter(filter(None, labels)), split.count("test") // 2

    def can_move(group: str) -> bool:
        """Train keeps at least half of each of the group's classes, and dev half of its items."""
        if members[group].total() > room:
            return False
        if home[group] == "dev":
            return 2 * members[group].total() <= sum(held["dev", label] for label in sizes)
        return all(2 * n <= held["train", label] for label, n in members[group].items())

    for label in sorted(sizes, key=lambda label: (-sizes[label], label)):
        if held["test", label] or sizes[label] < FEWEST_ITEMS:
            continue
        choices = [g for g in members if members[g][label] and home[g] != "test" and can_move(g)]
        if not choices:
            continue
        # Dev can spare a class better than train can.
        group = min(choices, key=lambda g: (home[g] == "train", members[g].total(), g))
        for other, n in members[group].items():
            held[home[group], other] -= n
            held["test", other] += n
        home[group] = "test"
        room -= members[group].total()
    return [home[group] for group in groups]
