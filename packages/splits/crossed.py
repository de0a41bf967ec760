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
from wazn.packages.splits.grouping import Key, connect
from wazn.packages.splits.leaks import crossing
from wazn.packages.splits.names import SPLITS, UNUSED

_MOST_PASSES = 20

Cell = tuple[str, str]
"""A split and a class."""


def assign_crossed(
    groups: Sequence[str],
    labels: Sequence[str],
    shares: Sequence[float],
    seed: int,
    *,
    patterns: Sequence[str] = (),
    sentences: Sequence[str] = (),
    heads: Sequence[str] = (),
) -> list[str]:
    """Each item's split, or `UNUSED`, so that no group, pattern, sentence or head is in two splits.

    The items that are used come close to `shares` within every class. An empty sentence or head
    binds nothing.
    """
    # A split keeps the product of its shares of two things, so each is dealt by the square roots.
    square_roots = [math.sqrt(share) for share in shares]
    units = [keys for keys in (heads, sentences) if any(keys)]
    if patterns:
        pairs = zip(
            assign(groups, labels, square_roots, seed),
            assign(patterns, [""] * len(patterns), square_roots, seed),
            strict=True,
        )
        deals = [[by_root if by_root == by_pattern else UNUSED for by_root, by_pattern in pairs]]
    elif not any(crossing(keys, groups) for keys in units):
        return assign(groups, labels, shares, seed)
    elif joined := small_components(groups, units, min(shares) / math.fsum(shares) / 2):
        return assign(joined, labels, shares, seed)
    else:
        # The fewer words a sentence has, the less it costs, and the closer the deal may be to
        # the shares themselves.
        between = [math.sqrt(a * b) for a, b in zip(shares, square_roots, strict=True)]
        deals = [assign(groups, labels, parts, seed) for parts in (shares, between, square_roots)]
    dealt_units = [groups]
    for keys in units:
        follows = [not patterns and free for free in _are_confined(dealt_units, keys)]
        placings = [_Placing(deal, follows, keys, labels, shares, seed) for deal in deals]
        deals = [placing.split() for placing in sorted(placings, key=_Placing.shortfall)]
        dealt_units.append(keys)
    return deals[0]


def _are_confined(units: Sequence[Sequence[str]], sentences: Sequence[str]) -> list[bool]:
    """Whether all that binds an item occurs in its sentence only, and so can follow it anywhere."""
    places = [sentence or f"\0{row}" for row, sentence in enumerate(sentences)]
    spread = [set(crossing(keys, places)) for keys in units]
    return [
        not any(key in found for key, found in zip(keys, spread, strict=True))
        for keys in zip(*units, strict=True)
    ]


def small_components(
    groups: Sequence[str], units: Sequence[Sequence[str]], most: float
) -> list[str]:
    """Each item's component of groups and other units, if none has over `most` of the items."""
    links: list[list[Key]] = [
        [(rank, key) for rank, key in enumerate(keys) if key or not rank]
        for keys in zip(groups, *units, strict=True)
    ]
    joined = [str(name) for _, name in connect(links)]
    return joined if max(Counter(joined).values()) <= most * len(groups) else []


class _Placing:
    """Given the groups' splits, move each sentence or head to where it lowers the shortfall most.

    The shortfall is the sum, over splits and classes, of (wanted + 1)⁴ / (kept + 1)³. Any item
    kept lowers it, and one in a cell that lags lowers it most, which holds the shares and the
    classes in balance. It takes only the four operations, so every platform finds the same split.

    The groups stay where they were dealt. Moving them too keeps more items, but draws the frequent
    roots into train, and makes a second split of the same items fall back into the first.
    """

    def __init__(
        self,
        dealt: Sequence[str],
        follows: Sequence[bool],
        sentences: Sequence[str],
        labels: Sequence[str],
        shares: Sequence[float],
        seed: int,
    ) -> None:
        self.dealt, self.follows, self.sentences = dealt, follows, sentences
        self.wanted = {
            (split, label): size * share / math.fsum(shares)
            for label, size in Counter(labels).items()
            for split, share in zip(SPLITS, shares, strict=True)
        }
        self.kept: Counter[Cell] = Counter()
        # What each sentence would add to each split, if it went there.
        self.offers: dict[str, dict[str, Counter[Cell]]] = defaultdict(lambda: defaultdict(Counter))
        for home, free, sentence, label in zip(dealt, follows, sentences, labels, strict=True):
            for split in SPLITS if free and sentence else {home} - {UNUSED}:
                (self.offers[sentence][split] if sentence else self.kept)[split, label] += 1
        self.home: dict[str, str] = {}
        order = sorted(self.offers, key=lambda sentence: (seeded_hash(seed, sentence), sentence))
        for _ in range(_MOST_PASSES):
            if not sum(map(self._move, order)):
                break

    def split(self) -> list[str]:
        homes = map(self.home.get, self.sentences, self.dealt, strict=True)
        rows = zip(homes, self.dealt, self.follows, strict=True)
        return [home if free or home == dealt else UNUSED for home, dealt, free in rows]

    def shortfall(self) -> float:
        return math.fsum(self._shortfall(cell, 0) for cell in self.wanted)

    def _move(self, sentence: str) -> bool:
        """Put a sentence in the split where it does most good, and say whether that is news."""
        offers, before = self.offers[sentence], self.home.get(sentence, UNUSED)
        self.kept.subtract(offers[before])
        after = max((before, *SPLITS), key=lambda split: self._gain(offers[split]))
        self.kept.update(offers[after])
        self.home[sentence] = after
        return after != before

    def _gain(self, added: Counter[Cell]) -> float:
        return math.fsum(self._shortfall(c, 0) - self._shortfall(c, n) for c, n in added.items())

    def _shortfall(self, cell: Cell, added: int) -> float:
        ratio = (self.wanted[cell] + 1) / (self.kept[cell] + added + 1)
        return (self.wanted[cell] + 1) * ratio * ratio * ratio
