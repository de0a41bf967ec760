"""Turn a table of words into items: tidy labels, an id, a group and a split for each."""

import logging
import math
import unicodedata
from collections import Counter
from collections.abc import Sequence

from wazn.builder.data.grouping import LINKS, find_groups, keys_of
from wazn.packages import splits
from wazn.packages.errors import InputError, first_few
from wazn.packages.runtime.digests import seeded_hash
from wazn.packages.tables.table import Table

HOLD_OUTS = (*LINKS, "root+pattern")
UNUSED = "unused"
"""The split of an item whose root and pattern went to different splits."""

_CASELESS = ("pos", "upos", "gender", "number", "label")
_SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "development", "val", "valid", "validation"], "dev"),
    **dict.fromkeys(["test", "testing"], "test"),
    UNUSED: UNUSED,
}

log = logging.getLogger(__name__)


def prepare_items(
    table: Table,
    *,
    by: str = "root",
    target: str = "pos",
    shares: Sequence[float] = (70, 15, 15),
    seed: int = 17,
) -> Table:
    """Add `id`, `root_key`, `group`, `split` and `held_out`, balancing the classes of `target`.

    The table's own `split` column is kept; if it leaks, that is logged.
    """
    if "" in table["surface"]:
        raise InputError(f"{table.place(table['surface'].index(''))}: the surface is empty.")
    table = table.with_columns(**{n: _one_spelling(table[n]) for n in _CASELESS if n in table})
    supplied = any(table.get("split"))
    if supplied:
        by = table.get("held_out")[0] or by
    if by not in HOLD_OUTS:
        raise InputError(f"Can't hold out {by!r}. The choices are {first_few(HOLD_OUTS)}.")
    groups = find_groups(table, by.partition("+")[0])
    split = (
        _supplied_split(table) if supplied else _new_split(table, by, groups, target, shares, seed)
    )
    items = table.with_columns(
        id=_ids(table),
        root_key=keys_of(table, "root"),
        group=groups,
        split=split,
        held_out=[by] * len(table),
    )
    used = used_items(items)
    if len(used) < len(items):
        log.warning(
            "%d of %d items are unused: their root and pattern are in different splits.",
            len(items) - len(used),
            len(items),
        )
    if leak := splits.describe_leak(used["group"], used["split"]):
        log.warning(leak)
    return items


def used_items(items: Table) -> Table:
    """The items that are in a split."""
    return items.take(row for row, split in enumerate(items["split"]) if split != UNUSED)


def sample_items(items: Table, limit: int, seed: int) -> Table:
    """A seeded sample of `limit` items, with the splits in proportion."""
    place: dict[int, tuple[float, int]] = {}
    for name in splits.SPLITS:
        rows = [row for row, split in enumerate(items["split"]) if split == name]
        rows.sort(key=lambda row: seeded_hash(seed, items["id"][row]))
        place |= {row: (rank / len(rows), row) for rank, row in enumerate(rows)}
    return items.take(sorted(sorted(place, key=place.__getitem__)[:limit]))


def _new_split(
    table: Table, by: str, groups: list[str], target: str, shares: Sequence[float], seed: int
) -> list[str]:
    for column in by.split("+"):
        if not any(keys_of(table, column)) and not any(table.get("group")):
            raise InputError(
                f"{table.source} gives no {column} for any item, so none can be held out. Add a "
                f"{column} column, or hold out something else with --by."
            )
    labels = table.get(target)
    if "+" not in by:
        return splits.assign(groups, labels, shares, seed)
    # A split keeps the product of its shares of the roots and of the patterns.
    parts = [math.sqrt(share) for share in shares]
    by_root = splits.assign(groups, labels, parts, seed)
    by_pattern = splits.assign(find_groups(table, "pattern"), [""] * len(table), parts, seed)
    both = [a if a == b else UNUSED for a, b in zip(by_root, by_pattern, strict=True)]
    if empty := [name for name in splits.SPLITS if name not in both]:
        raise InputError(
            f"No item of {table.source} has both its root and its pattern in {empty[0]}."
        )
    return both


def _one_spelling(cells: Sequence[str]) -> list[str]:
    """Give labels that differ only in how they were typed their most frequent spelling."""
    counts = Counter(cells)
    keys = {c: unicodedata.normalize("NFKC", c).casefold().strip(".\u200e\u200f ") for c in counts}
    usual = {keys[c]: c for c in sorted(counts, key=lambda c: (counts[c], -len(c), c.swapcase()))}
    return [usual[keys[cell]] for cell in cells]


def _supplied_split(table: Table) -> list[str]:
    for row, name in enumerate(table["split"]):
        if name.lower() not in _SPLIT_NAMES:
            raise InputError(f"{table.place(row)}: the split is {name!r}, not train, dev or test.")
    return [_SPLIT_NAMES[name.lower()] for name in table["split"]]


def _ids(table: Table) -> list[str]:
    ids = [given or str(row) for row, given in enumerate(table.get("id"))]
    first: dict[str, int] = {}
    for row, name in enumerate(ids):
        if first.setdefault(name, row) != row:
            raise InputError(f"{table.place(row)}: the id {name!r} is used twice.")
    return ids
