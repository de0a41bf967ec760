"""Read rows of cells under a header, from delimited text or a workbook."""

import csv
import io
import re
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from wazn.packages.errors import InputError, first_few
from wazn.packages.tables.table import column_name

MAX_UNPACKED_BYTES = 1 << 30

Records = Iterator[tuple[int, dict[str, str]]]
"""(line, column name → cell) for each row."""
Rows = Sequence[tuple[int, list[str]]]

_SAMPLE = 200


def delimited_records(text: str, path: Path, header: Sequence[str] = ()) -> Records:
    """Cells may be separated by commas, tabs, semicolons or bars."""
    first = [line for line in text[:50_000].split("\n")[:_SAMPLE] if line.strip()]
    is_tsv = path.suffix.lower() in (".tsv", ".tab") and any("\t" in line for line in first)
    delimiter = "\t" if is_tsv else max("\t,;|", key=lambda mark: _fit(first, mark))
    # Tab-separated files are often written unquoted, with bare quotation marks in sentences.
    quotings: list[Any] = [csv.QUOTE_MINIMAL, csv.QUOTE_NONE][: 2 if delimiter == "\t" else 1]
    if delimiter == "\t" and _has_bare_quotes(text):
        del quotings[0]
    for quoting in quotings:
        reader = csv.reader(
            io.StringIO(text),
            delimiter=delimiter,
            quoting=quoting,
            skipinitialspace=True,
            strict=True,
        )
        try:
            rows = [(reader.line_num, cells) for cells in reader]
        except csv.Error as error:
            fault = f"line {reader.line_num}: {error}"
            continue
        if quoting != quotings[-1] and any("\t" in cell for _, cells in rows for cell in cells):
            continue  # one bare quotation mark has swallowed the cells up to the next
        return _under_header(rows, path, header)
    raise InputError(f"{path}, {fault}.")


def _fit(lines: Sequence[str], mark: str) -> tuple[int, bool, int]:
    """How many lines a delimiter cuts into equally many cells.

    A mark that only occurs inside cells, as the bars of `Case=Nom|Number=Sing`, misses the header.
    """
    widths = Counter(len(cells) for cells in csv.reader(lines, delimiter=mark))
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    return (widths[width], mark == "\t", width * (mark != "|")) if width > 1 else (0, False, 0)


def _has_bare_quotes(text: str) -> bool:
    """A writer that quotes cells would have quoted one that has a quotation mark in its middle."""
    widths = {line.count("\t") for line in text.split("\n") if line.strip()}
    return len(widths) == 1 and bool(re.search(r'(?m)(?:^|\t) *[^"\t\n ][^"\t\n]*"', text))


def workbook_records(path: Path, header: Sequence[str] = ()) -> Records:
    """The one visible sheet that holds a table."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks to more than the limit of 1 GiB.")
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            sheets = {}
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # a formatted sheet may claim a million empty rows
                rows = [list(map(_text, row)) for row in sheet.iter_rows(values_only=True)]
                if sheet.sheet_state == "visible" and any(map(_filled, rows)):
                    sheets[sheet.title] = rows
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
        *(LookupError, ValueError, TypeError, SyntaxError),
    ) as error:
        raise InputError(f"{path} is not a readable xlsx workbook: {error}.") from error
    tables = {
        name: rows for name, rows in sheets.items() if _usual_width(rows[:_SAMPLE]) > 1
    } or sheets
    if len(tables) > 1:
        raise InputError(
            f"{path} has tables on several sheets ({first_few(tables)}). Save one by itself."
        )
    rows = next(iter(tables.values()), [])
    # A row ends at its last value. With only one, it would pass for a line that lacks a delimiter.
    least = min(2, max(map(len, rows), default=0))
    padded = (row + [""] * (least - len(row)) for row in rows)
    return _under_header(list(enumerate(padded, 1)), path, header)


def _under_header(rows: Rows, path: Path, given: Sequence[str]) -> Records:
    header, start = _given_header(rows, path, given) if given else _found_header(rows)
    if twice := [name for name, n in Counter(header).items() if name and n > 1]:
        place = "--header" if given else f"{path}, line {rows[start - 1][0]}"
        raise InputError(f"{place}: the column {twice[0]!r} is there twice.")
    for line, cells in rows[start:]:
        if _filled(cells[len(header) :]) or (_filled(cells) and len(cells) == 1 < len(header)):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under {len(header)} column names."
            )
        # Files that were joined repeat their header.
        if not all(column_name(cell) == name for cell, name in zip(cells, header, strict=False)):
            yield line, {name: cell for name, cell in zip(header, cells, strict=False) if name}


def _found_header(rows: Rows) -> tuple[list[str], int]:
    """The column names, and the index of the first row under them."""
    width = _usual_width(cells for _, cells in rows[:_SAMPLE])
    # Titles above the header fill fewer cells than the rows do. A first column that is in use may
    # have no name, as pandas' index.
    unnamed = any(cells[0].strip() for _, cells in rows[-_SAMPLE:] if _filled(cells) >= width)
    for index, (_, cells) in enumerate(rows):
        if _filled(cells) and unnamed + _filled(cells[1:]) >= width:
            return list(map(column_name, cells)), index + 1
    return [], len(rows)


def _given_header(rows: Rows, path: Path, given: Sequence[str]) -> tuple[list[str], int]:
    if 0 < (widest := max((len(cells) for _, cells in rows), default=0)) < len(given):
        raise InputError(f"--header names {len(given)} columns, but {path} has {widest}.")
    return list(map(column_name, given)), 0


def _text(value: object) -> str:
    whole = isinstance(value, float) and value.is_integer()
    return "" if value is None else str(value).removesuffix(".0" if whole else "")


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _usual_width(rows: Iterable[Sequence[str]]) -> int:
    """How many cells most rows fill."""
    widths = Counter(width for row in rows if (width := _filled(row)))
    return max(widths, key=lambda width: (widths[width], width), default=1)
