"""Refuse a table that holds its items several times, once for each run, filter or task."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from wazn.audit.compare.columns import (
    ABOUT_ITEMS,
    ANNOTATION,
    ITEM_ID,
    RUN,
    Layout,
    named_answers,
)
from wazn.audit.compare.marks import looks_like_marks
from wazn.packages.errors import InputError, first_few
from wazn.packages.tables.table import Table, column_name

_MOST = 0.8
"""The share of the items that every run must have. One may have stopped early."""


def check_one_run(table: Table, layout: Layout, is_long: bool) -> None:
    """Their mean is no system's score. A column that `keep` names is pooled on purpose."""
    label, group = layout.label_in(table), layout.group_in(table)
    id_name = next((name for name in table.columns if ITEM_ID.fullmatch(name)), "")
    about = [name for name in (id_name, group, *ABOUT_ITEMS) if name in table]
    if is_long:
        about.append("system")
    if not about:
        return
    items = list(zip(*(table[name] for name in about), strict=True))
    if len(set(items)) == len(items):
        return
    chosen = set(map(column_name, layout.keep))
    chosen |= {name for name in table.columns if layout.original_name(name) in chosen}
    exempt = {*about, *chosen, label, named_answers(table, layout)}
    for name, cells in table.columns.items():
        if name in exempt or ANNOTATION.fullmatch(name):
            continue
        # With no ids, rows that look alike may be different items, such as a root's patterns.
        is_suspect = RUN.fullmatch(name) or (id_name and not _holds_answers(cells, table, label))
        if is_suspect and _is_crossed(items, cells):
            values = list(dict.fromkeys(cells))
            raise InputError(
                f"{table.source} has its items once for each {name} ({first_few(values)}), and "
                f"they would be pooled. Choose one, as in --keep {name}={values[0]}. To pool "
                f"them, list them all there. If they are the systems, pass --column system={name}."
            )
    if id_name == "id" and not is_long and all(len(set(table[name])) == 1 for name in chosen):
        _refuse_repeat(table, items)


def _holds_answers(cells: Sequence[str], table: Table, label: str) -> bool:
    return looks_like_marks(cells) or not set(cells).isdisjoint(table.get(label))


def _is_crossed(items: Sequence[Hashable], cells: Sequence[str]) -> bool:
    """Whether most items come with each of the column's values, and equally often."""
    counts: dict[Hashable, Counter[str]] = defaultdict(Counter)
    for item, cell in zip(items, cells, strict=True):
        counts[item][cell] += 1
    values = len(set(cells))
    even = sum(len(one) == values and len(set(one.values())) == 1 for one in counts.values())
    return values > 1 and even >= _MOST * len(counts)


def _refuse_repeat(table: Table, items: Sequence[Hashable]) -> None:
    first: dict[Hashable, int] = {}
    for row, item in enumerate(items):
        if first.setdefault(item, row) != row:
            raise InputError(
                f"{table.place(row)}: the id {table['id'][row]} has come before. If the file "
                "holds several runs or tasks, choose one with --keep COLUMN=VALUE."
            )
