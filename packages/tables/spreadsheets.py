"""Read rows of cells under a header, from delimited text or a workbook."""

import csv
import io
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from wazn.packages.errors import InputError, first_few

MAX_UNPACKED_BYTES = 1 << 30

Records = Iterator[tuple[int, dict[str, str]]]
"""(line, column name → cell) for each row."""

_SAMPLE = 200


def delimited_records(text: str, path: Path) -> Records:
    """Cells may be separated by commas, tabs, semicolons or bars."""
    first = text[:50_000].split("\n")[:_SAMPLE]
    delimiter = max("\t,;|", key=lambda mark: _usual_width(csv.reader(first, delimiter=mark)))
    # Tab-separated files are often written unquoted, with bare quotation marks in sentences.
    quotings: list[Any] = [csv.QUOTE_MINIMAL, csv.QUOTE_NONE][: 2 if delimiter == "\t" else 1]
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
        return _under_header(rows, path)
    raise InputError(f"{path}, {fault}.")


def workbook_records(path: Path) -> Records:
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
                rows = [[*map(_text, row), ""] for row in sheet.iter_rows(values_only=True)]
                if sheet.sheet_state == "visible" and any(map(_filled, rows)):
                    sheets[sheet.title] = rows
    except (zipfile.BadZipFile, LookupError, ValueError, TypeError, SyntaxError) as error:
        raise InputError(f"{path} is not a readable xlsx workbook: {error}.") from error
    tables = {
        name: rows for name, rows in sheets.items() if _usual_width(rows[:_SAMPLE]) > 1
    } or sheets
    if len(tables) > 1:
        raise InputError(
            f"{path} has tables on several sheets ({first_few(tables)}). Save one by itself."
        )
    return _under_header(list(enumerate(next(iter(tables.values()), []), 1)), path)


def _under_header(rows: Sequence[tuple[int, list[str]]], path: Path) -> Records:
    width = _usual_width(cells for _, cells in rows[:_SAMPLE])
    # Titles above the header fill fewer cells than the rows do. A first column that is in use may
    # have no name, as pandas' index.
    unnamed = any(cells[0].strip() for _, cells in rows[-_SAMPLE:] if _filled(cells) >= width)
    header: list[str] = []
    for line, cells in rows:
        names = [cell.strip().lower() for cell in cells]
        if not header:
            if _filled(cells) and unnamed + _filled(cells[1:]) >= width:
                header = names
                if twice := [name for name, n in Counter(header).items() if name and n > 1]:
                    raise InputError(
                        f"{path}, line {line}: the column {twice[0]!r} is there twice."
                    )
        elif _filled(cells[len(header) :]) or (_filled(cells) and len(cells) == 1 < len(header)):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under {len(header)} column names."
            )
        elif names != header:
            yield line, {name: cell for name, cell in zip(header, cells, strict=False) if name}


def _text(value: object) -> str:
    whole = isinstance(value, float) and value.is_integer()
    return "" if value is None else str(value).removesuffix(".0" if whole else "")


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _usual_width(rows: Iterable[Sequence[str]]) -> int:
    """How many cells most rows fill."""
    widths = Counter(width for row in rows if (width := _filled(row)))
    return max(widths, key=lambda width: (widths[width], width), default=1)
