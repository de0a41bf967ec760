"""Turn a table of words into items: tidy labels, an id, a group and a split for each."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from wazn.builder.data.holding_out import HoldOut, heads_to_hold_out
from wazn.builder.data.new_split import new_split
from wazn.builder.data.user_data import Reading
from wazn.lexicon.lookup import FIELDS
from wazn.packages import splits
from wazn.packages.errors import InputError
from wazn.packages.runtime.digests import seeded_hash
from wazn.packages.spelling.labels import with_labels_alike
from wazn.packages.splits.grouping import find_groups, heads_of, roots_of
from wazn.packages.tables.table import Table

WAZN_SPLIT = "wazn_split"
"""The column in which `wazn split` keeps a copy of its split, so that any change to it shows."""

_AND_HEAD = "+head"

log = logging.getLogger(__name__)


def prepare_items(
    table: Table,
    *,
    by: str = "root",
    target: str = "pos",
    shares: Sequence[float] = (70, 15, 15),
    seed: int = 17,
    share_sentences: bool = False,
) -> Table:
    """Add `id`, `root_key`, `group`, `split` and `held_out`, balancing the classes of `target`.

    The table's own `split` column is kept; if it leaks, that is logged. Its own `group` column
    links items, and is kept as `source_group`.
    """
    table = with_labels_alike(table)
    if "held_out" not in table and any(table.get("group")):
        table = table.with_columns(source_group=table["group"])
    heads = heads_to_hold_out(table, target)
    if supplied := any(table.get("split")):
        held_out = table.get("held_out")[0] or by
        plan = HoldOut(held_out.removesuffix(_AND_HEAD))
        # The groups of an earlier `wazn split` go with that split, and not with a new one.
        groups = find_groups(table, plan.grouped_by, table.get("group"))
        split = _supplied_split(table)
    else:
        plan = HoldOut(by, target, shares, seed, share_sentences).suited_to(table)
        held_out = plan.by + _AND_HEAD if heads else plan.by
        groups = find_groups(table, plan.grouped_by, table.get("source_group"))
        split = new_split(table, groups, heads, plan)
    columns = {name: cells for name, cells in table.columns.items() if name != WAZN_SPLIT}
    items = replace(table, columns=columns).with_columns(
        id=item_ids(table),
        root_key=roots_of(table),
        group=groups,
        split=split,
        held_out=[held_out] * len(table),
    )
    if supplied:
        _report_supplied(used_items(items), target if heads else None)
    return items


def how_prepared(table: Table, reading: Reading, share_sentences: bool) -> dict[str, Any]:
    """What a bundle's provenance tells an audit about the table that `prepare_items` was given."""
    given = list(table.get("split"))
    is_own = not any(given) or given == list(table.get(WAZN_SPLIT))
    unusual = {
        "header": list(reading.header),
        "not_missing": list(reading.not_missing),
        "share_sentences": share_sentences,
    }
    stated = {key: value for key, value in unusual.items() if value}
    return stated | {"split_made_by": "wazn" if is_own else "supplied"}


def check_items(table: Table, target: str | None, shares: Sequence[float] | None = None) -> None:
    """Refuse now what would otherwise fail after the words have been looked up."""
    if target is not None and target not in FIELDS:
        table.require(target)
    if any(table.get("split")):
        _supplied_split(table)
        if shares:
            raise InputError(
                f"{table.source} has a split already, so --shares would change nothing. Leave it "
                "out, or make a new split with `wazn split --shares`."
            )
    item_ids(table)


def used_items(items: Table) -> Table:
    """The items that are in a split."""
    return items.take(row for row, split in enumerate(items["split"]) if split != splits.UNUSED)


def sample_items(items: Table, limit: int, seed: int) -> Table:
    """A seeded sample of `limit` items, with the splits in proportion."""
    place: dict[int, tuple[float, int]] = {}
    for name in splits.SPLITS:
        rows = [row for row, split in enumerate(items["split"]) if split == name]
        rows.sort(key=lambda row: seeded_hash(seed, items["id"][row]))
        place |= {row: (rank / len(rows), row) for rank, row in enumerate(rows)}
    return items.take(sorted(sorted(place, key=place.__getitem__)[:limit]))


def _supplied_split(table: Table) -> list[str]:
    cells = table["split"]
    names = {cell: splits.split_name(cell) or cell.lower() for cell in dict.fromkeys(cells)}
    for cell, name in names.items():
        if name not in (*splits.SPLITS, splits.UNUSED):
            place = table.place(cells.index(cell))
            raise InputError(f"{place}: the split is {cell!r}, not train, dev or test.")
    if set(names.values()) == {splits.UNUSED}:
        raise InputError(f"Every item of {table.source} is marked as unused.")
    return [names[cell] for cell in cells]


def _report_supplied(items: Table, head_label: str | None) -> None:
    for leak in (
        splits.describe_leak(items["group"], items["split"]),
        splits.describe_shared_sentences(items),
    ):
        if leak:
            log.warning(leak)
    if head_label and (shared := splits.crossing(heads_of(items), items["split"])):
        log.warning(
            "%s heads are in more than one split, so a probe can score on %s by recognising them. "
            "`wazn split --target %s` holds them out.",
            f"{len(shared):,}", head_label, head_label,
        )  # fmt: skip
    if empty := [name for name in splits.SPLITS if name not in items["split"]]:
        log.warning(
            "The split of %s has no %s items, and `audit run` needs all three splits. `wazn split` "
            "makes a new one.",
            items.source,
            " or ".join(empty),
        )


def item_ids(table: Table) -> list[str]:
    ids = [given or str(row) for row, given in enumerate(table.get("id"))]
    first: dict[str, int] = {}
    for row, name in enumerate(ids):
        if first.setdefault(name, row) != row:
            raise InputError(f"{table.place(row)}: the id {name!r} is used twice.")
    return ids
