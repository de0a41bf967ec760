"""A bundle's items as tables that read back as they were, and that no spreadsheet runs."""

import csv
import json
import re
from collections.abc import Sequence
from pathlib import Path

from wazn.packages.bundle import Bundle

_FORMULA_STARTS = tuple("=+-@")
_SIGNED_LABEL = re.compile(r"[+-][\w.\u0300-\u036f\u064b-\u0670]*")
"""Such as `+` or `-u`. With no operator or bracket, a spreadsheet has nothing to compute."""
_GUARD = "\N{NO-BREAK SPACE}"
"""Spreadsheets keep it, so the cell is text. Our reader trims it, like any white space."""

Rows = Sequence[Sequence[str]]


def write_items(bundle: Bundle, path: Path) -> Path | None:
    """Write the TSV file and its JSON twin, and return a workbook too if a spreadsheet needs it."""
    columns = {**bundle.items.columns, "row": list(map(str, bundle.rows))}
    rows = [tuple(columns), *zip(*columns.values(), strict=True)]
    # The byte-order mark is what makes Excel read Arabic.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter="\t").writerows(map(_inert, row) for row in rows)
    _write_json(rows, path.with_suffix(".json"))
    if not any(_SIGNED_LABEL.fullmatch(cell) for row in rows for cell in row):
        return None
    _write_workbook(rows, workbook := path.with_suffix(".xlsx"))
    return workbook


def _inert(cell: str) -> str:
    runs = cell.lstrip().startswith(_FORMULA_STARTS) and not _SIGNED_LABEL.fullmatch(cell)
    return _GUARD * runs + cell


def _write_json(rows: Rows, path: Path) -> None:
    """For Croissant's readers, which guess the types of a TSV file, so that `001` becomes 1."""
    names, *items = rows
    data = [[*(cell or None for cell in cells), int(row)] for *cells, row in items]
    path.write_text(json.dumps({"columns": names, "data": data}, ensure_ascii=False), "utf-8")


def _write_workbook(rows: Rows, path: Path) -> None:
    """Every cell has the type of text, which a TSV file can't say."""
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell, WriteOnlyCell

    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("items")

    def text(value: str) -> Cell:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\N{REPLACEMENT CHARACTER}", value))
        cell.data_type, cell.number_format = "s", "@"
        return cell

    for row in rows:
        sheet.append([text(value) for value in row])
    workbook.save(path)
