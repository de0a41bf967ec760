"""Match the rows of several files, and refuse where they may not be the same items."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from wazn.audit.compare.chance import BEYOND_CHANCE, is_reordering, lead_over_chance
from wazn.audit.compare.columns import ALIASES, ANNOTATION, ITEM_ID, MARKS
from wazn.audit.compare.files import filled
from wazn.packages.errors import InputError, first_few
from wazn.packages.tables.table import Table

_STRETCHES = 5


def aligned(tables: Sequence[Table]) -> tuple[list[Table], int]:
    """The rows that all have, by `id` or else by order; and the number of items that some lack."""
    if not _have_ids(tables):
        if len(set(map(len, tables))) > 1:
            sizes = first_few(f"{table.source} has {len(table):,} rows" for table in tables)
            raise InputError(
                f"{sizes}. To match them, give each an `id` column, or --column id=NAME."
            )
        return list(tables), 0
    places = list(map(_rows_by_id, tables))
    shared = [item for item in places[0] if all(item in place for place in places)]
    if not shared:
        raise InputError(f"No id is in all of {first_few(table.source for table in tables)}.")
    taken = [
        table.take(place[item] for item in shared)
        for table, place in zip(tables, places, strict=True)
    ]
    return taken, len(set().union(*places)) - len(shared)


def check_same_items(tables: Sequence[Table], answers: Sequence[str], about: Sequence[str]) -> None:
    """Aligned files must agree in the columns `about` the items, and in any other sign of order."""
    by_order = not _have_ids(tables)
    first_with: dict[str, tuple[Table, str]] = {}
    for table, answered in zip(tables, answers, strict=True):
        for name, cells in table.columns.items():
            if name == answered or MARKS.fullmatch(name):
                continue
            other, its_name = first_with.setdefault(ALIASES.get(name, name), (table, name))
            is_sign = ITEM_ID.fullmatch(name) or is_reordering(cells, other[its_name])
            if name in about or (by_order and is_sign):
                _check_equal(table, name, other, its_name, tables)


def check_same_labels(tables: Sequence[Table], answers: Sequence[str], label: str) -> None:
    """Each file's own true labels, under any name, must be those that all are scored on."""
    labelled = next(table for table in tables if label in table)
    truth, classes = labelled[label], set(labelled[label])
    for table, answered in zip(tables, answers, strict=True):
        others = {name: cells for name, cells in table.columns.items() if name != answered}
        if any(list(cells) == list(truth) for cells in others.values()):
            continue
        for name, cells in others.items():
            holds_labels = 2 * sum(cell in classes for cell in cells) > len(cells)
            if (ANNOTATION.fullmatch(name) and holds_labels) or is_reordering(cells, truth):
                _check_equal(table, name, labelled, label, tables)
        if not _names_its_items(table, labelled):
            _check_answers_fit(table, answered, labelled, label)


def _have_ids(tables: Sequence[Table]) -> bool:
    return all("id" in table for table in tables)


def _rows_by_id(table: Table) -> dict[str, int]:
    rows: dict[str, int] = {}
    for row, item in enumerate(filled(table, "id")):
        if rows.setdefault(item, row) != row:
            raise InputError(
                f"{table.place(row)}: the id {item} has come before. If the file holds several "
                "runs or tasks, choose one with --keep COLUMN=VALUE."
            )
    return rows


def _check_equal(
    table: Table, name: str, other: Table, its_name: str, tables: Sequence[Table]
) -> None:
    for row, (ours, theirs) in enumerate(zip(table[name], other[its_name], strict=True)):
        if ours != theirs:
            how = "have one id"
            if not _have_ids(tables):
                how = "are matched by order. To match them by a column, pass --column id=NAME"
            raise InputError(
                f"{table.place(row)} has the {name} {ours!r}, but {other.place(row)} has the "
                f"{its_name} {theirs!r}. The two rows {how}."
            )


def _names_its_items(table: Table, labelled: Table) -> bool:
    """Whether the two share their words or their ids."""
    if all("surface" in one or "word" in one for one in (table, labelled)):
        return True
    return any(ITEM_ID.fullmatch(name) and name in labelled for name in table.columns)


def _check_answers_fit(table: Table, answered: str, labelled: Table, label: str) -> None:
    """Where nothing else shows the order, answers in another one give themselves away."""
    answers, truth = table[answered], labelled[label]
    if set(answers).isdisjoint(truth):
        return  # a better message follows
    rows = slice(0, len(table))
    lead = lead_over_chance(answers, truth)
    if lead >= BEYOND_CHANCE:
        # A row that is lost or added spoils only those after it.
        ends = np.linspace(0, len(table), _STRETCHES + 1, dtype=int).tolist()
        stretches = [slice(start, end) for start, end in pairwise(ends)]
        rows = min(stretches, key=lambda some: lead_over_chance(answers, truth, some))
        expected = lead / np.sqrt(_STRETCHES)
        found = lead_over_chance(answers, truth, rows)
        if found >= BEYOND_CHANCE or found >= expected - BEYOND_CHANCE:
            return
    raise InputError(
        f"{table.place(rows.start)}: the {rows.stop - rows.start:,} answers from here on fit the "
        f"labels of {labelled.source} no better than chance, and nothing else shows that the files "
        "have their rows in one order. Give this file the ids or the true labels."
    )
