"""Read the table of an xlsx workbook as its user sees it."""

import re
import warnings
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

from wazn.packages.errors import InputError, first_few
from wazn.packages.runtime.zips import ZIP_DAMAGE
from wazn.packages.tables.spreadsheets import (
    Records,
    filled,
    found_header,
    under_header,
    usual_width,
)

MAX_UNPACKED_BYTES = 1 << 30


@dataclass
class _Sheet:
    rows: list[list[str]]
    merged: list[tuple[range, range]] = field(default_factory=list)
    """The rows and the columns of each merged cell, counting from 0."""
    uncalculated: list[str] = field(default_factory=list)
    """The cells, such as C4, whose formula was saved without its value."""

    def spread_down(self) -> None:
        """Give a merged cell's value to each of its rows."""
        for rows, columns in self.merged:
            for row in self.rows[rows.start + 1 : rows.stop]:
                _put(row, columns[:1], self.rows[rows.start][columns.start])

    def spread_across(self, first_row: int) -> None:
        """Likewise to its columns. A row that it has to itself is a heading, and is emptied."""
        width = max(map(len, self.rows), default=0)
        for rows, columns in self.merged:
            for row in self.rows[max(rows.start, first_row) : rows.stop]:
                if len(columns) > 1 and filled(row) == 1:
                    _put(row, columns[:1], "")
                else:
                    _put(row, range(columns.start, min(columns.stop, width)), row[columns.start])


def workbook_records(path: Path, header: Sequence[str] = ()) -> Records:
    """The one visible sheet that holds a table."""
    try:
        sheets = _visible_sheets(path)
    except (*ZIP_DAMAGE, LookupError, TypeError, SyntaxError) as error:
        raise InputError(f"{path} is not a readable xlsx workbook: {error}.") from error
    tables = {name: each for name, each in sheets.items() if usual_width(each.rows) > 1} or sheets
    if len(tables) > 1:
        raise InputError(
            f"{path} has tables on several sheets ({first_few(tables)}). Save one by itself."
        )
    sheet = next(iter(tables.values()), _Sheet([]))
    if sheet.uncalculated:
        raise InputError(
            f"{path} has a formula with no value, in {first_few(sheet.uncalculated)}. Open the "
            "file in a spreadsheet program, which works the values out, and save it again."
        )
    rows = list(enumerate(sheet.rows, 1))
    sheet.spread_down()
    sheet.spread_across(0 if header else found_header(rows)[1])
    # A row ends at its last value. With only one, it would pass for a line that lacks a delimiter.
    least = min(2, max(map(len, sheet.rows), default=0))
    padded = [(line, row + [""] * (least - len(row))) for line, row in rows]
    return under_header(padded, path, header)


def _visible_sheets(path: Path) -> dict[str, _Sheet]:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to more than the limit of 1 GiB.")
        # Libraries that write formulas set this. XlsxWriter then stores 0 as each one's value.
        is_stale = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    sheets = {}
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        for stored in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            if stored.sheet_state == "visible":
                sheet = _read_sheet(stored, is_stale)
                if any(map(filled, sheet.rows)):
                    sheets[stored.title] = sheet
    return sheets


def _read_sheet(stored: Any, is_stale: bool) -> _Sheet:
    from openpyxl.worksheet.cell_range import CellRange

    stored.reset_dimensions()  # a formatted sheet may claim a million empty rows
    sheet = _Sheet([list(map(_text, row)) for row in stored.iter_rows()])
    # openpyxl's streaming reader tells neither of these, and its other one makes an object for
    # each cell of a merged range, however large.
    with stored._get_source() as source:
        for _, element in iterparse(source):
            tag = element.tag.rpartition("}")[2]
            if tag == "c" and element.find("{*}f") is not None:
                value, is_text = element.findtext("{*}v"), element.get("t") == "str"
                if (not value and not is_text) or (is_stale and value == "0"):
                    sheet.uncalculated.append(element.get("r", "a cell"))
            elif tag == "mergeCell":
                left, top, right, bottom = CellRange(element.get("ref")).bounds
                if top <= len(sheet.rows) and any(sheet.rows[top - 1][left - 1 : left]):
                    sheet.merged.append((range(top - 1, bottom), range(left - 1, right)))
            elif tag == "row":
                element.clear()
    return sheet


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or cell.data_type == "e":  # an error, such as #N/A
        return ""
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    # Excel escapes control characters, and so writes a line break as _x000D_ and a line feed.
    text = re.sub("_x(00[01][0-9A-F])_", lambda code: chr(int(code[1], 16)), str(value))
    return re.sub("\r\n?", "\n", text).replace("\0", "")


def _put(row: list[str], columns: range, value: str) -> None:
    row += [""] * (columns.stop - len(row))
    row[columns.start : columns.stop] = [value] * len(columns)
