"""Read another tool's files: name their columns, choose their rows, join them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from wazn.packages import splits
from wazn.packages.errors import InputError, first_few
from wazn.packages.tables.choosing import kept
from wazn.packages.tables.files import read_table
from wazn.packages.tables.table import Table, column_name


def read_test_rows(
    path: Path, columns: Mapping[str, str], keep: Mapping[str, Sequence[str]]
) -> Table:
    """`columns` has the file's name for each of ours, and `keep` may use either."""
    names = {column_name(ours): column_name(theirs) for ours, theirs in columns.items()}
    table = read_table(path)
    if hidden := [ours for ours, theirs in names.items() if not ours or not theirs]:
        raise InputError(f"--column {hidden[0]}={names[hidden[0]]} needs a name on each side.")
    table = table.with_columns(**{ours: table[theirs] for ours, theirs in names.items()})
    for name, values in keep.items():
        table = kept(table, column_name(name), values)
    old = set(names.values()) - set(names)
    table = replace(table, columns={n: c for n, c in table.columns.items() if n not in old})
    is_chosen = {"split", names.get("split")} & set(map(column_name, keep))
    return _test_rows(table) if "split" in table and not is_chosen else table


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


def joined(files: Mapping[str, tuple[Table, str]], about_items: Sequence[str]) -> tuple[Table, int]:
    """One table from each system's file and column of answers, and the items that some file lacks.

    Rows are matched by `id`, or else by their order, and must agree in the columns `about_items`.
    """
    tables = [table for table, _ in files.values()]
    by_id = all("id" in table for table in tables)
    places = [_rows_by_id(t) if by_id else {str(i): i for i in range(len(t))} for t in tables]
    shared = [item for item in places[0] if all(item in place for place in places)]
    sizes = first_few(f"{table.source} has {len(table):,} rows" for table in tables)
    if not by_id and len(set(map(len, tables))) > 1:
        raise InputError(f"{sizes}. To match them, give each an `id` column, or --column id=NAME.")
    if not shared:
        raise InputError(f"No id is in all of {first_few(table.source for table in tables)}.")
    tables = [
        t.take(place[item] for item in shared) for t, place in zip(tables, places, strict=True)
    ]
    columns = {}
    for name in dict.fromkeys(about_items):
        if having := [table for table in tables if name in table]:
            _check_agreement(having, name, by_id)
            columns[name] = having[0][name]
    for (system, (_, answers)), table in zip(files.items(), tables, strict=True):
        if system in about_items:
            raise InputError(f"{table.source} has the name of a column, {system}. Rename it.")
        columns[system] = filled(table, answers)
    left_out = len(set().union(*places)) - len(shared)
    return Table(columns, tables[0].source, tables[0].lines), left_out


def _rows_by_id(table: Table) -> dict[str, int]:
    rows: dict[str, int] = {}
    for row, item in enumerate(filled(table, "id")):
        if rows.setdefault(item, row) != row:
            raise InputError(
                f"{table.place(row)}: the id {item} has come before. If the file holds several "
                "runs or tasks, choose one with --keep COLUMN=VALUE."
            )
    return rows


def _check_agreement(tables: Sequence[Table], name: str, by_id: bool) -> None:
    first, *others = tables
    for other in others:
        for row, (ours, theirs) in enumerate(zip(first[name], other[name], strict=True)):
            if ours.casefold() != theirs.casefold():
                how = "have one id" if by_id else "are matched by order, for want of an `id` column"
                raise InputError(
                    f"{other.place(row)} has the {name} {theirs!r}, but {first.place(row)} has "
                    f"{ours!r}. The two rows {how}."
                )
