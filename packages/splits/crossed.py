"""Hold out several things at once, such as roots and sentences, that cut across each other.

In running text the frequent roots join all sentences into one component, so no split can keep
every word. Each root and each sentence gets a split of its own, and a word is used only where they
agree.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from wazn.packages.runtime.digests import seeded_hash
from wazn.packages.splits.dealing import assign
from wazn.packages.splits.grouping import connect
from wazn.packages.splits.leaks import crossing
from wazn.packages.splits.names import SPLITS, UNUSED

_MOST_PASSES = 30

Unit = tuple[int, str]
"""A way of clustering the items, by its index, and one of its clusters."""


def assign_crossed(
    groups: Sequence[str],
    labels: Sequence[str],
    shares: Sequence[float],
    seed: int,
    *,
    patterns: Sequence[str] = (),
    sentences: Sequence[str] = (),
) -> list[str]:
    """Each item's split, or `UNUSED`, so that no group, pattern or sentence is in two splits.

    The items that are used come close to `shares` within every class. An empty sentence binds
    nothing.
    """
    ways = [groups, patterns] if patterns else [groups]
    if sentences and crossing(sentences, groups):
        ways.append(sentences)
        joined = [str(name) for name in connect(_units(ways))]
        if 2 * max(Counter(joined).values()) * sum(shares) <= min(shares) * len(groups):
            return assign(joined, labels, shares, seed)  # small components cost no item
        return _Search(ways, labels, shares, seed).best_split()
    if not patterns:
        return assign(groups, labels, shares, seed)
    # A split keeps the product of its shares of the roots and of the patterns.
    parts = [math.sqrt(share) for share in shares]
    pairs = zip(
        assign(groups, labels, parts, seed),
        assign(patterns, [""] * len(patterns), parts, seed),
        strict=True,
    )
    return [by_root if by_root == by_pattern else UNUSED for by_root, by_pattern in pairs]


def _units(ways: Sequence[Sequence[str]]) -> list[list[Unit]]:
    rows = zip(*ways, strict=True)
    return [[(way, key) for way, key in enumerate(keys) if key] for keys in rows]


class _Search:
    """Deal the units out, then move one at a time for as long as that lowers the shortfall.

    The shortfall is the sum, over splits and classes, of (wanted + 1)⁴ / (kept + 1)³. Any item
    kept lowers it, and one in a cell that lags lowers it most, which holds the shares and the
    classes in balance. It takes only the four operations, so every platform finds the same split.
    """

    def __init__(
        self, ways: list[Sequence[str]], labels: Sequence[str], shares: Sequence[float], seed: int
    ) -> None:
        self.labels, self.units = labels, _binding_units(ways)
        self.rows: dict[Unit, list[int]] = defaultdict(list)
        for row, units in enumerate(self.units):
            for unit in units:
                self.rows[unit].append(row)
        self.order = sorted(self.rows, key=lambda unit: (seeded_hash(seed, unit[1]), unit))
        self.home: dict[Unit, str] = {}
        for way in range(len(ways)):
            self._deal(way, [math.sqrt(share) for share in shares], seed)
        self.wanted = {
            (split, label): size * share / sum(shares)
            for label, size in Counter(labels).items()
            for split, share in zip(SPLITS, shares, strict=True)
        }
        self.kept = Counter(zip(self._split(), labels, strict=True))

    def best_split(self) -> list[str]:
        for _ in range(_MOST_PASSES):
            if not sum(map(self._move, self.order)):
                break
        return self._split()

    def _deal(self, way: int, shares: Sequence[float], seed: int) -> None:
        pairs = [(unit, row) for unit in self.order if unit[0] == way for row in self.rows[unit]]
        names = [unit[1] for unit, _ in pairs]
        dealt = ["train"] * len(pairs)
        if len(set(names)) >= len(SPLITS):
            dealt = assign(names, [self.labels[row] for _, row in pairs], shares, seed)
        self.home.update(zip((unit for unit, _ in pairs), dealt, strict=True))

    def _split(self) -> list[str]:
        homes = [{self.home[unit] for unit in units} for units in self.units]
        return [agreed.pop() if len(agreed) == 1 else UNUSED for agreed in homes]

    def _move(self, unit: Unit) -> bool:
        """Put a unit in the split where it does most good, and say whether that is a new one."""
        usable: dict[str, Counter[str]] = {split: Counter() for split in SPLITS}
        for row in self.rows[unit]:
            homes = {self.home[other] for other in self.units[row] if other != unit}
            if len(homes) < 2:
                for split in homes or SPLITS:
                    usable[split][self.labels[row]] += 1
        before = self.home[unit]
        self.kept.subtract({(before, label): n for label, n in usable[before].items()})
        after = max((before, *SPLITS), key=lambda split: self._gain(split, usable[split]))
        self.kept.update({(after, label): n for label, n in usable[after].items()})
        self.home[unit] = after
        return after != before

    def _gain(self, split: str, added: Counter[str]) -> float:
        return math.fsum(
            self._shortfall((split, label), 0) - self._shortfall((split, label), n)
            for label, n in added.items()
        )

    def _shortfall(self, cell: tuple[str, str], added: int) -> float:
        ratio = (self.wanted[cell] + 1) / (self.kept[cell] + added + 1)
        return (self.wanted[cell] + 1) * ratio * ratio * ratio


def _binding_units(ways: Sequence[Sequence[str]]) -> list[list[Unit]]:
    """Each item's units, less those that can simply follow another.

    A sentence with one group's words goes where that group goes, and a group that occurs in one
    sentence goes where that sentence goes. The last of `ways` is the sentences.
    """
    groups, sentences = ways[0], ways[-1]
    shared = set(crossing(sentences, groups))
    if len(ways) > 2:
        shared |= set(crossing(sentences, ways[1]))
    binding = [sentence if sentence in shared else "" for sentence in sentences]
    spread = set(crossing(groups, binding))
    free = [g if g in spread or not s else "" for g, s in zip(groups, binding, strict=True)]
    return _units([free, *ways[1:-1], binding])
