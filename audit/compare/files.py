"""Read another tool's files: name their columns, and choose their rows."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wazn.audit.compare.columns import Layout, named_answers, other_columns
from wazn.packages import splits
from wazn.packages.errors import InputError, first_few
from wazn.packages.tables.choosing import kept
from wazn.packages.tables.files import read_table
from wazn.packages.tables.missing import without_missing
from wazn.packages.tables.table import Table, column_name


def read_test_rows(path: Path, layout: Layout) -> Table:
    """With our names for its columns, and no missing value spelt out. `keep` takes either name."""
    names = {column_name(ours): column_name(theirs) for ours, theirs in layout.columns.items()}
    table = read_table(path)
    if hidden := [ours for ours, theirs in names.items() if not ours or not theirs]:
        raise InputError(f"--column {hidden[0]}={names[hidden[0]]} needs a name on each side.")
    table = table.with_columns(**{ours: table[theirs] for ours, theirs in names.items()})
    for name, values in layout.keep.items():
        table = kept(table, column_name(name), values)
    old = set(names.values()) - set(names)
    table = replace(table, columns={n: c for n, c in table.columns.items() if n not in old})
    is_chosen = {"split", names.get("split")} & set(map(column_name, layout.keep))
    if "split" in table and not is_chosen:
        table = _test_rows(table)
    keys = [layout.label_in(table), layout.group_in(table), "lemma", "sent_id", "sentence_id"]
    answers = named_answers(table, layout)
    valued = [*keys, answers] if answers else [*keys, *other_columns(table, layout)]
    return without_missing(table, valued, layout.not_missing)


def filled(table: Table, name: str) -> Sequence[str]:
    """A column that has a value in every row."""
    if "" in table[name]:
        raise InputError(f"{table.place(table[name].index(''))}: there is no value for {name}.")
    return table[name]


def _test_rows(table: Table) -> Table:
    cells = filled(table, "split")
    names = {cell: splits.split_name(cell) for cell in dict.fromkeys(cells)}
    for cell, name in names.items():
        if name is None and cell.lower() != splits.UNUSED:
            raise InputError(
                f"{table.place(cells.index(cell))}: the split {cell!r} is not train, dev or test, "
                f"so the column `split` doesn't say which rows are test items. If these are, pass "
                f"--keep split={cell}. If another column says, pass --column split=NAME."
            )
    if "test" not in names.values():
        raise InputError(f"{table.source} has no test rows: its splits are {first_few(names)}.")
    return table.take(row for row, cell in enumerate(cells) if names[cell] == "test")


def system_names(paths: Sequence[Path]) -> list[str]:
    """For one file a system: its name, or its folder's where that is what differs."""
    whole = [path.absolute() for path in paths]
    for names in (
        [path.stem for path in whole],
        [path.parent.name for path in whole],
        [f"{path.parent.name}/{path.name}" for path in whole],
    ):
        if len(set(map(str.lower, names))) == len(paths):
            return list(map(str.lower, names))
    raise InputError(f"Each system needs a file with a name of its own: {first_few(paths)}.")
