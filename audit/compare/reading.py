"""From a wide table, a long one or a file for each system, to a column for each system."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wazn.audit.compare.columns import (
    ABOUT_ITEMS,
    ANNOTATION,
    GROUPS,
    LABELS,
    Layout,
    answers_of,
    key_columns,
    named_answers,
    other_columns,
    true_labels,
)
from wazn.audit.compare.files import filled, read_test_rows, system_names
from wazn.audit.compare.matching import aligned, check_same_items, check_same_labels
from wazn.audit.compare.mistaken import check_kind_of_answers, check_one_order
from wazn.audit.compare.pooling import check_one_run
from wazn.audit.compare.table import PredictionTable
from wazn.packages.errors import InputError
from wazn.packages.tables.table import Table, column_name


def read_predictions(paths: Sequence[Path], layout: Layout) -> PredictionTable:
    """From one table of all the systems, or from a file for each."""
    tables = [read_test_rows(path, layout) for path in paths]
    is_long = len(tables) == 1 and "system" in tables[0] and bool(named_answers(tables[0], layout))
    for table in tables:
        check_one_run(table, layout, is_long)
    if len(tables) > 1:
        return _from_files(tables, system_names(paths), layout)
    return _from_long(tables[0], layout) if is_long else _from_wide(tables[0], layout)


def _from_wide(table: Table, layout: Layout) -> PredictionTable:
    """The table has a column for each system."""
    label, group = key_columns(table, layout)
    rest = other_columns(table, layout)
    annotations = [name for name in rest if ANNOTATION.fullmatch(name)]
    systems = [name for name in rest if name not in annotations]
    if label:
        check_one_order(table, label, annotations)
    labelled = table.take(_labelled_rows(table, label, layout))
    unlabelled = len(table) - len(labelled)
    return PredictionTable(labelled, label, group, systems, annotations, True, 0, unlabelled)


def _from_long(table: Table, layout: Layout) -> PredictionTable:
    """The table has a row for each item and system."""
    (label, group), answered = key_columns(table, layout), named_answers(table, layout)
    check_kind_of_answers(table, answered, true_labels(table, layout), layout)
    every_id = set(table["id"])
    table = table.take(_labelled_rows(table, label, layout))
    about = [name for name in dict.fromkeys([label, group, *ABOUT_ITEMS]) if name in table]
    first: dict[str, int] = {}
    answers: dict[str, dict[str, str]] = {}
    rows = zip(*(filled(table, name) for name in ("id", "system", answered)), strict=True)
    for row, (item, system, answer) in enumerate(rows):
        place, start = table.place(row), first.setdefault(item, row)
        if system.lower() in about:
            raise InputError(f"{place}: the system {system} has the name of a column. Rename it.")
        given = answers.setdefault(system.lower(), {})
        if item in given:
            raise InputError(
                f"{place}: the system {system} has answered item {item} before. If the file holds "
                "several runs or tasks, choose one with --keep COLUMN=VALUE."
            )
        for name in about:
            if table[name][row] != table[name][start]:
                raise InputError(
                    f"{place}: item {item} has the {name} {table[name][row]!r}, but "
                    f"{table[name][start]!r} in an earlier row."
                )
        given[item] = answer
    items = table.take(first.values())
    columns = {name: items[name] for name in about}
    columns |= {
        system: [given.get(item, "") for item in first] for system, given in answers.items()
    }
    wide = replace(items, columns=columns)
    return PredictionTable(wide, label, group, [*answers], unlabelled=len(every_id) - len(first))


def _from_files(tables: Sequence[Table], systems: list[str], layout: Layout) -> PredictionTable:
    """Each table holds one system. It is enough that one has the labels, and one the groups."""
    answers = [answers_of(table, layout) for table in tables]
    keys = map(column_name, [layout.label or "", layout.group or "", *LABELS, *GROUPS])
    # A column of answers is never taken for the truth, whatever it is called.
    about = [name for name in (*ABOUT_ITEMS, *keys) if name and name not in answers]
    tables, unshared = aligned(tables)
    check_same_items(tables, answers, about)
    columns = {name: table[name] for table in tables for name in about if name in table}
    items = replace(tables[0], columns=columns)
    label, group = key_columns(items, layout)
    rows = _labelled_rows(items, label, layout)
    unlabelled = len(items) - len(rows)
    items, tables = items.take(rows), [table.take(rows) for table in tables]
    for system, table, answered in zip(systems, tables, answers, strict=True):
        if system in about:
            raise InputError(f"{table.source} has the name of a column, {system}. Rename it.")
        labels = true_labels(items, layout) | true_labels(table, layout)
        labels.pop(answered, None)
        check_kind_of_answers(table, answered, labels, layout)
        items = items.with_columns(**{system: filled(table, answered)})
    if not layout.correctness:
        check_same_labels(tables, answers, label)
    return PredictionTable(items, label, group, systems, unshared=unshared, unlabelled=unlabelled)


def _labelled_rows(table: Table, label: str, layout: Layout) -> Sequence[int]:
    if layout.correctness:
        return range(len(table))
    if not (rows := [row for row, cell in enumerate(table[label]) if cell]):
        raise InputError(f"{table.source}: no row has a value for {label}.")
    return rows
