"""Read delimited text, and find the header among any spreadsheet's rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from wazn.packages.errors import InputError
from wazn.packages.tables.missing import MISSING
from wazn.packages.tables.table import column_name

Records = Iterator[tuple[int, dict[str, str]]]
"""(line, column name → cell) for each row."""
Rows = Sequence[tuple[int, list[str]]]

_SAMPLE = 200
_SIGNS_TO_QUOTE = frozenset(" ,;'")


def delimited_records(text: str, path: Path, header: Sequence[str] = ()) -> Records:
    """Cells may be separated by commas, tabs, semicolons or bars."""
    first = [line for line in text[:50_000].split("\n")[:_SAMPLE] if line.strip()]
    is_tsv = path.suffix.lower() in (".tsv", ".tab") and any("\t" in line for line in first)
    delimiter = "\t" if is_tsv else max("\t,;|", key=lambda mark: _fit(first, mark))
    # Tab-separated files are often written unquoted, with bare quotation marks in sentences.
    quotings: list[Any] = [csv.QUOTE_MINIMAL, csv.QUOTE_NONE][: 2 if delimiter == "\t" else 1]
    if delimiter == "\t" and _has_bare_quotes(text):
        del quotings[0]
    # Other spaces at the start of a cell are left for offsets to count.
    pads_quotes = bool(re.search(f'(?m)(?:^|[{delimiter}]) +"', text))
    for quoting in quotings:
        reader = csv.reader(
            io.StringIO(text),
            delimiter=delimiter,
            quoting=quoting,
            skipinitialspace=pads_quotes and quoting != csv.QUOTE_NONE,
            strict=True,
        )
        try:
            rows = [(reader.line_num, cells) for cells in reader]
        except csv.Error as error:
            fault = f"line {reader.line_num}: {error}"
            continue
        if quoting != quotings[-1] and any("\t" in cell for _, cells in rows for cell in cells):
            continue  # one bare quotation mark has swallowed the cells up to the next
        return under_header(rows, path, header)
    raise InputError(f"{path}, {fault}.")


def _fit(lines: Sequence[str], mark: str) -> tuple[int, bool, int]:
    """How many lines a delimiter cuts into equally many cells.

    A mark that only occurs inside cells, as the bars of `Case=Nom|Number=Sing`, misses the header.
    """
    widths = Counter(len(cells) for cells in csv.reader(lines, delimiter=mark))
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    return (widths[width], mark == "\t", width * (mark != "|")) if width > 1 else (0, False, 0)


def _has_bare_quotes(text: str) -> bool:
    """Whether the quotation marks of tab-separated text are its own, and not a writer's."""
    if '"' not in text:
        return False
    rows = [line.split("\t") for line in text.split("\n") if "\t" in line and line.strip()]
    if len(set(map(len, rows))) != 1:
        return False
    # A writer that quotes cells would have quoted one that has a quotation mark in its middle.
    if any(re.match(r' *[^" ][^"]*"', cell) for row in rows for cell in row if '"' in cell):
        return True
    if re.search(r'[^\t\n]""|""[^\t\n]', text):  # a writer doubles the marks inside a cell
        return False
    return any(map(_is_quoted_needlessly, zip(*rows[1:], strict=True)))


def _is_quoted_needlessly(column: Sequence[str]) -> bool:
    """A writer quotes all text, or the cells with certain signs. It treats like cells alike."""
    quoted = [cell for cell in column if len(cell) > 2 and cell[0] == cell[-1] == '"']
    bare = [c for c in column if '"' not in c and c not in MISSING and any(map(str.isalpha, c))]
    unprotected = _SIGNS_TO_QUOTE & set("".join(bare))
    return bool(bare) and any(_SIGNS_TO_QUOTE & set(cell) <= unprotected for cell in quoted)


def under_header(rows: Rows, path: Path, given: Sequence[str]) -> Records:
    """The rows below the header, or all of them if their columns' names are `given`."""
    header, start = _given_header(rows, path, given) if given else found_header(rows)
    if twice := [name for name, n in Counter(header).items() if name and n > 1]:
        place = "--header" if given else f"{path}, line {rows[start - 1][0]}"
        raise InputError(f"{place}: the column {twice[0]!r} is there twice.")
    for line, cells in rows[start:]:
        if filled(cells[len(header) :]) or (filled(cells) and len(cells) == 1 < len(header)):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under {len(header)} column names."
            )
        # Files that were joined repeat their header.
        if not all(column_name(cell) == name for cell, name in zip(cells, header, strict=False)):
            yield line, {name: cell for name, cell in zip(header, cells, strict=False) if name}


def found_header(rows: Rows) -> tuple[list[str], int]:
    """The column names, and the index of the first row under them."""
    width = usual_width(cells for _, cells in rows)
    # Titles above the header fill fewer cells than the rows do. A first column that is in use may
    # have no name, as pandas' index.
    unnamed = any(cells[0].strip() for _, cells in rows[-_SAMPLE:] if filled(cells) >= width)
    for index, (_, cells) in enumerate(rows):
        if filled(cells) and unnamed + filled(cells[1:]) >= width:
            return list(map(column_name, cells)), index + 1
    return [], len(rows)


def _given_header(rows: Rows, path: Path, given: Sequence[str]) -> tuple[list[str], int]:
    if 0 < (widest := max((len(cells) for _, cells in rows), default=0)) < len(given):
        raise InputError(f"--header names {len(given)} columns, but {path} has {widest}.")
    return list(map(column_name, given)), 0


def filled(cells: Sequence[str]) -> int:
    """How many cells are not blank."""
    return sum(bool(cell.strip()) for cell in cells)


def usual_width(rows: Iterable[Sequence[str]]) -> int:
    """How many cells most of the first rows fill."""
    widths = Counter(width for row in islice(rows, _SAMPLE) if (width := filled(row)))
    return max(widths, key=lambda width: (widths[width], width), default=1)
