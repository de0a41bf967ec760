"""From a wide table, a long one or a file for each system, to a column for each system."""

from collections.abc import Sequence
from pathlib import Path

from wazn.audit.compare.columns import (
    ABOUT_ITEMS,
    ANNOTATION,
    GROUPS,
    LABELS,
    Layout,
    answer_columns,
    answers_of,
    key_columns,
    other_columns,
)
from wazn.audit.compare.files import filled, joined, read_test_rows, system_names
from wazn.audit.compare.table import PredictionTable
from wazn.packages.errors import InputError
from wazn.packages.tables.table import Table, column_name


def read_predictions(paths: Sequence[Path], layout: Layout) -> PredictionTable:
    """From one table of all the systems, or from a file for each."""
    tables = [read_test_rows(path, layout.columns, layout.keep) for path in paths]
    if len(tables) == 1:
        return _systems_of(tables[0], layout)
    files = {
        name: (table, answers_of(table, layout))
        for name, table in zip(system_names(paths), tables, strict=True)
    }
    keys = map(column_name, [layout.label or "", layout.group or "", *LABELS, *GROUPS])
    # A column of answers is never taken for the truth, whatever it is called.
    answers = {column for _, column in files.values()}
    about = [name for name in (*ABOUT_ITEMS, *keys) if name and name not in answers]
    table, left_out = joined(files, about)
    return PredictionTable(table, *key_columns(table, layout), [*files], [], left_out)


def _systems_of(table: Table, layout: Layout) -> PredictionTable:
    """The table has a column for each system, or the columns `id`, `system` and `prediction`."""
    label, group = key_columns(table, layout)
    if "system" in table and any(name in table for name in answer_columns(layout)):
        return _widen(table, label, group, answers_of(table, layout))
    rest = other_columns(table, layout)
    annotations = [name for name in rest if ANNOTATION.fullmatch(name)]
    systems = [name for name in rest if name not in annotations]
    return PredictionTable(table, label, group, systems, annotations)


def _widen(table: Table, label: str, group: str, answered: str) -> PredictionTable:
    """From a row for each item and system to a column for each system."""
    kept = [name for name in dict.fromkeys([label, group, *ABOUT_ITEMS]) if name in table]
    first: dict[str, int] = {}
    answers: dict[str, dict[str, str]] = {}
    rows = zip(*(filled(table, name) for name in ("id", "system", answered)), strict=True)
    for row, (item, system, answer) in enumerate(rows):
        place, start = table.place(row), first.setdefault(item, row)
        if system.lower() in kept:
            raise InputError(f"{place}: the system {system} has the name of a column. Rename it.")
        given = answers.setdefault(system.lower(), {})
        if item in given:
            raise InputError(
                f"{place}: the system {system} has answered item {item} before. If the file holds "
                "several runs or tasks, choose one with --keep COLUMN=VALUE."
            )
        for name in filter(None, (label, group)):
            if table[name][row].casefold() != table[name][start].casefold():
                raise InputError(
                    f"{place}: item {item} has the {name} {table[name][row]!r}, but "
                    f"{table[name][start]!r} in an earlier row."
                )
        given[item] = answer
    items = table.take(first.values())
    columns = {name: items[name] for name in kept}
    columns |= {
        system: [given.get(item, "") for item in first] for system, given in answers.items()
    }
    return PredictionTable(Table(columns, items.source, items.lines), label, group, [*answers], [])
