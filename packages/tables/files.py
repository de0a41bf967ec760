"""Tables in the files that people keep them in."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from wazn.packages.errors import InputError
from wazn.packages.tables.spreadsheets import delimited_records
from wazn.packages.tables.table import Table, column_name
from wazn.packages.tables.treebanks import is_treebank, treebank_records
from wazn.packages.tables.unimorph import UNIMORPH_HEADER, is_unimorph
from wazn.packages.tables.workbooks import workbook_records

MAX_BYTES = 1 << 30
MAX_COLUMNS = 5_000
MAX_ROWS = 2_000_000

Records = Iterator[tuple[int, Mapping[str, Any]]]

_name = lru_cache(MAX_COLUMNS)(column_name)  # every record repeats the names


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    """A UTF-8 file's text, with or without a byte-order mark."""
    _check_size(path, max_bytes)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8."
        ) from error


def read_saved_text(path: Path) -> str:
    """The text of a file that a spreadsheet may have saved: UTF-8, UTF-16 or Windows-1256."""
    from charset_normalizer import from_path

    _check_size(path, MAX_BYTES)
    # Lists of roots and tags look like noise to the library's test of plausibility, which then
    # rejects them or prefers Windows-1256. Any bytes decode as that, so it is the last choice.
    encodings = ["utf_8", "utf_16", "cp1256"]
    found = from_path(path, cp_isolation=encodings, threshold=float("inf"))
    text = str(min(found, key=lambda match: match.encoding == "cp1256", default="\0"))
    if "\0" in text:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1256. Save it as UTF-8.")
    return re.sub("\r\n?", "\n", text.removeprefix("\ufeff"))


def _check_size(path: Path, max_bytes: int) -> None:
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path} is over the limit of {max_bytes >> 20:,} MiB.")


def read_table(path: str | Path, header: Sequence[str] = ()) -> Table:
    """Read CSV, TSV, xlsx, JSON Lines, a JSON array of objects, CoNLL-U or a UniMorph file.

    Column names are lower-cased and cells are trimmed. The members of a nested object become
    columns of their own: `features.gender` is called `gender` if that name is free. `header` names
    the columns of a spreadsheet that has no header row.
    """
    return read_tables([Path(path)], header)


def read_tables(paths: Sequence[Path], header: Sequence[str] = ()) -> Table:
    """Several files' rows as one table, with every column that any of them has."""
    files: list[str] = []
    lines, rows = [], []
    indents: dict[tuple[int, str], int] = {}
    for path in paths:
        for line, record in _records(path, header):
            row = _flatten(record, f"{path}, line {line}")
            for key, cell in row.items():
                row[key] = cell.strip()
                if cell[:1].isspace():
                    indents[line, row[key]] = len(cell) - len(cell.lstrip())
            if any(row.values()):
                lines.append(line)
                rows.append(row)
        if len(rows) == len(files):
            raise InputError(f"{path} has no rows.")
        files += [str(path)] * (len(rows) - len(files))
    source = " + ".join(map(str, paths))
    names = list(dict.fromkeys(name for row in rows for name in row))
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{source} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}.")
    if len(rows) > MAX_ROWS:
        raise InputError(f"{source} has {len(rows):,} rows; the limit is {MAX_ROWS:,}.")
    leaves = Counter(name[-1] for name in names)
    columns: dict[str, list[str]] = {}
    for name in names:
        if (title := name[-1] if leaves[name[-1]] == 1 else ".".join(name)) in columns:
            raise InputError(f"{source}: the column {title!r} is there twice, nested and not.")
        columns[title] = [row.get(name, "") for row in rows]
    return Table(columns, source, lines, files if len(paths) > 1 else (), indents)


def _records(path: Path, header: Sequence[str]) -> Records:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        return workbook_records(path, header)
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is in a format that wazn doesn't read. Save it as xlsx or CSV.")
    text = read_saved_text(path)
    looks_like_json = text.lstrip().startswith("{") and not header
    if not (is_treebank(path) or suffix in (".json", ".jsonl", ".ndjson") or looks_like_json):
        if not header and is_unimorph(text):
            header = UNIMORPH_HEADER
        return delimited_records(text, path, header)
    if header:
        raise InputError(f"{path} names its own columns, so leave out --header.")
    return (treebank_records if is_treebank(path) else _json_records)(text, path)


def _flatten(
    record: Mapping[str, Any], place: str, parents: tuple[str, ...] = ()
) -> dict[tuple[str, ...], str]:
    row: dict[tuple[str, ...], str] = {}
    for key, value in record.items():
        name = (*parents, _name(key))
        if name in row:
            raise InputError(f"{place}: the column {name[-1]!r} is there twice.")
        if isinstance(value, dict):
            row |= _flatten(value, place, name)
        elif isinstance(value, str) or value is None:
            row[name] = value or ""
        else:
            row[name] = json.dumps(value, ensure_ascii=False)
    return row


def _json_records(text: str, path: Path) -> Records:
    """Any run of objects or arrays of objects, so that a record may span lines."""
    decoder, start, line = json.JSONDecoder(parse_constant=lambda _: None), 0, 1
    while True:
        begin = start
        while begin < len(text) and (text[begin].isspace() or text[begin] in "[],"):
            begin += 1
        if begin == len(text):
            return
        line += text.count("\n", start, begin)
        try:
            record, start = decoder.raw_decode(text, begin)
            json.dumps(record, ensure_ascii=False).encode()  # half a surrogate pair fails here
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: not JSON: {error.msg}.") from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {line}: not usable JSON: {error}.") from error
        if not isinstance(record, dict):
            raise InputError(f"{path}, line {line}: expected an object with a key for each column.")
        yield line, record
        line += text.count("\n", begin, start)


def write_rows(path: Path, rows: Iterable[Sequence[Any]], delimiter: str = ",") -> None:
    """Write a CSV file. A spreadsheet would run text such as `=1+1`, so it gets a `'` first."""

    def inert(cell: Any) -> Any:
        runs = isinstance(cell, str) and cell.lstrip()[:1] in tuple("=+-@")
        return f"'{cell}" if runs else cell

    # The byte-order mark is what makes Excel read Arabic.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([inert(c) for c in row] for row in rows)


def write_json_lines(path: Path, table: Table) -> None:
    """Write a table so that `read_table` gives it back."""
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for row in zip(*table.columns.values(), strict=True):
            file.write(
                json.dumps(dict(zip(table.columns, row, strict=True)), ensure_ascii=False) + "\n"
            )
