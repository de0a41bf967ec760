"""Keep as many pairs in each direction as in its opposite."""

from collections import defaultdict
from collections.abc import Sequence

from wazn.builder.pairs.spoiling import THINGS, PairRow
from wazn.packages.runtime.digests import seeded_hash

# A plural of things always takes the feminine singular. One wrong form is shorter, and one longer.
_OPPOSITE_FOR_THINGS = {
    "feminine to masculine": "singular to plural",
    "singular to plural": "feminine to masculine",
}


def balanced(rows: Sequence[PairRow], seed: int) -> list[PairRow]:
    """The pairs that are kept, in their order. Rare and hard ones are the last to go."""
    cells: dict[tuple[str, str], list[PairRow]] = defaultdict(list)
    for row in rows:
        cells[row["condition"], row["direction"]].append(row)

    def priority(row: PairRow) -> tuple[bool, bool, bool, int]:
        is_verb_first = row["construction"] == "verb-subject" and row["feature"] == "number"
        is_adjacent = row["distance"] == "1"
        return not is_verb_first, not row["attractor"], is_adjacent, seeded_hash(seed, row["bad"])

    kept = set()
    for (condition, direction), cell in cells.items():
        opposite = " to ".join(reversed(direction.split(" to ")))
        if condition == THINGS:
            opposite = _OPPOSITE_FOR_THINGS[direction]
        room = len(cells.get((condition, opposite), ()))
        kept |= {(row["good"], row["bad"]) for row in sorted(cell, key=priority)[:room]}
    return [row for row in rows if (row["good"], row["bad"]) in kept]
