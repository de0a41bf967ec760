"""Turn a table of words into items: tidy labels, an id, a group and a split for each."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence

from wazn.lexicon.spelling import lemma_key, root_key, word_key
from wazn.packages import splits
from wazn.packages.digests import lottery
from wazn.packages.errors import InputError
from wazn.packages.table import Table

HOLD_OUT = {
    "root": ("root", "lemma", "surface"),
    "lemma": ("lemma", "surface"),
    "surface": ("surface",),
}
"""For each kind of split, the columns that link items into a group."""

_KEYS = {"root": root_key, "lemma": lemma_key, "surface": word_key}
_CASELESS = ("pos", "upos", "gender", "number", "label")
_SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "development", "val", "valid", "validation"], "dev"),
    **dict.fromkeys(["test", "testing"], "test"),
}

log = logging.getLogger(__name__)


def prepare_items(
    table: Table,
    *,
    by: str = "root",
    target: str = "pos",
    shares: Sequence[float] = (70, 15, 15),
    seed: int = 17,
    resplit: bool = False,
) -> Table:
    """Add `id`, `root_key`, `group` and `split`, balancing the classes of `target`.

    The table's own `split` column is kept, unless `resplit` is set; if it leaks, that is logged.
    Its own `group` column links items as a shared root does.
    """
    for row, surface in enumerate(table["surface"]):
        if not word_key(surface):
            raise InputError(f"{table.place(row)}: the surface is empty.")
    table = table.with_columns(**{n: _one_case(table[n]) for n in _CASELESS if n in table})
    supplied = any(table.get("split")) and not resplit
    keys = {name: list(map(key, table.get(name))) for name, key in _KEYS.items()}
    if not supplied and not any(keys[by]) and not any(table.get("group")):
        raise InputError(
            f"{table.source} gives no {by} for any item, so none can be held out. Add a {by} "
            "column, or make another kind of split with `wazn split --by`."
        )
    # A shadda may go unwritten, so it tells two lemmas apart only where roots vouch for both.
    rooted = keys["root"] if by == "root" else [""] * len(table)
    doubtful = {word_key(k) for k, root in zip(keys["lemma"], rooted, strict=True) if not root}
    keys["lemma"] = [bare if (bare := word_key(k)) in doubtful else k for k in keys["lemma"]]
    groups = _groups({name: keys[name] for name in HOLD_OUT[by]} | {"group": table.get("group")})
    if supplied:
        split = _supplied_split(table)
        if leak := splits.describe_leak(groups, split):
            log.warning(leak)
    else:
        split = splits.assign(groups, table.get(target), shares, seed)
    return table.with_columns(id=_ids(table), root_key=keys["root"], group=groups, split=split)


def sample_items(items: Table, limit: int, seed: int) -> Table:
    """A seeded sample of `limit` items, with the splits in proportion."""
    place: dict[int, tuple[float, int]] = {}
    for name in splits.SPLITS:
        rows = [row for row, split in enumerate(items["split"]) if split == name]
        rows.sort(key=lambda row: lottery(seed, items["id"][row]))
        place |= {row: (rank / len(rows), row) for rank, row in enumerate(rows)}
    return items.take(sorted(sorted(place, key=place.__getitem__)[:limit]))


def _groups(links: Mapping[str, Sequence[str]]) -> list[str]:
    """Name each item's component after its first root or, failing that, lemma or surface."""
    keys = [
        [
            (rank, key, column)
            for rank, (column, key) in enumerate(zip(links, own, strict=True))
            if key
        ]
        for own in zip(*links.values(), strict=True)
    ]
    return [f"{column} {key}" if rank else str(key) for rank, key, column in splits.connect(keys)]


def _one_case(cells: Sequence[str]) -> list[str]:
    """Give labels that differ only in letter case their most frequent spelling."""
    counts = Counter(cells)
    usual = {c.casefold(): c for c in sorted(counts, key=lambda c: (counts[c], c.swapcase()))}
    return [usual[cell.casefold()] for cell in cells]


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
