"""Read a user's files, one or several, as one table."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from wazn.packages.arguments import one_or_more
from wazn.packages.errors import InputError, first_few
from wazn.packages.splits import SPLITS, UNUSED, split_name
from wazn.packages.tables.files import read_tables
from wazn.packages.tables.table import Table

Paths = str | Path | Sequence[str | Path]

log = logging.getLogger(__name__)


def listed(values: Paths | None) -> list[str]:
    """One string or path, or several, as a list of strings."""
    return [] if values is None else list(map(str, one_or_more(values)))


def listed_paths(paths: Paths | None) -> list[Path]:
    """One path or several, as a list."""
    return list(map(Path, listed(paths)))


def read_data(paths: Sequence[Path], header: Sequence[str] = (), *, splits: bool = True) -> Table:
    """The files' rows in order. With `splits`, the names of several files say which each holds."""
    if not paths:
        raise InputError("No data file was given.")
    if twice := [p for i, p in enumerate(paths) if any(map(p.samefile, paths[:i]))]:
        raise InputError(f"{twice[0]} is given twice.")
    table = read_tables(paths, header)
    if len(paths) == 1:
        return table
    return _with_distinct_ids(_with_named_splits(table, paths) if splits else table, paths)


def _with_named_splits(table: Table, paths: Sequence[Path]) -> Table:
    named = {str(path): _split_in_name(path) for path in paths}
    if len(set(named.values())) == 1:  # such as the test files of two treebanks
        if not any(table.get("split")):
            log.info("The files' names don't tell train, dev and test apart, so a split is made.")
        return table
    cells = []
    for row, (file, given) in enumerate(zip(table.files, table.get("split"), strict=True)):
        if not given and not named[file]:
            raise InputError(
                f"The name of {file} doesn't say whether it is train, dev or test, as the others' "
                "do. Rename it, or make a new split of all the files with `wazn split`."
            )
        if named[file] and given.lower() not in ("", UNUSED) and split_name(given) != named[file]:
            raise InputError(
                f"{table.place(row)}: the split is {given!r}, but the file's name says "
                f"{named[file]}. Rename the file, or drop the column."
            )
        cells.append(given or named[file])
    log.info("By their names, %s.", first_few(f"{f} is {s}" for f, s in named.items() if s))
    return table.with_columns(split=cells)


def _split_in_name(path: Path) -> str:
    """The one split that a file's name mentions, or else its folder's name; empty if none."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", path.stem)
    found = {split_name(word.lower().removesuffix("set")) for word in words} & set(SPLITS)
    found = found or {split_name(path.parent.name)}
    return (found.pop() or "") if len(found) == 1 else ""


def _with_distinct_ids(table: Table, paths: Sequence[Path]) -> Table:
    """Files often number their rows alike. Then each id starts with its file's number."""
    pairs = {pair for pair in zip(table.get("id"), table.files, strict=True) if pair[0]}
    if len(pairs) == len({name for name, _ in pairs}):
        return table
    number = {str(path): index for index, path in enumerate(paths, 1)}
    rows = zip(table["id"], table.files, strict=True)
    return table.with_columns(id=[name and f"{number[file]}/{name}" for name, file in rows])
