"""A workbook is read as its user sees it."""

import zipfile

import openpyxl
import pytest

from wazn.packages.errors import InputError
from wazn.packages.tables.files import read_table


def saved(tmp_path, rows, merged=(), edit=("", "")):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merged_cells.add(cells)
    book.save(tmp_path / "draft.xlsx")
    path = tmp_path / "a.xlsx"
    with zipfile.ZipFile(tmp_path / "draft.xlsx") as draft, zipfile.ZipFile(path, "w") as archive:
        for name in draft.namelist():
            text = draft.read(name).decode().replace("<v />", "<v></v>").replace("<v/>", "<v></v>")
            archive.writestr(name, text.replace(*edit))
    return path


def test_a_merged_cell_holds_for_all_its_rows_and_columns(tmp_path):
    rows = [
        ["My words"],
        ["surface", "root", "pos"],
        ["Sound roots"],
        ["درس", None, "VERB"],
        ["عالم", "علم", "NOUN"],
        ["معلم", None, "NOUN"],
        ["باب", "بوب", "NOUN"],
    ]
    table = read_table(saved(tmp_path, rows, ["A1:C1", "A3:XFD3", "A4:B4", "B5:B6"]))
    assert table.columns == {
        "surface": ["درس", "عالم", "معلم", "باب"],
        "root": ["درس", "علم", "علم", "بوب"],
        "pos": ["VERB", "NOUN", "NOUN", "NOUN"],
    }


def test_errors_are_missing_and_escapes_are_undone(tmp_path):
    rows = [["surface", "pos"], ["باب_x000D_", "NOUN"], ["درس", "#DIV/0!"], ["قلم", "NOUN"]]
    table = read_table(saved(tmp_path, rows))
    assert table.columns == {"surface": ["باب", "درس", "قلم"], "pos": ["NOUN", "", "NOUN"]}


def test_a_formula_needs_its_value(tmp_path):
    rows = [["surface", "person"], ["كتب", 3], ["درس", "=B2"]]
    for stored in ("<v></v>", "<v>0</v>"):
        with pytest.raises(InputError, match="formula with no value, in B3"):
            read_table(saved(tmp_path, rows, edit=("<v></v>", stored)))
    assert read_table(saved(tmp_path, rows, edit=("<v></v>", "<v>3</v>")))["person"] == ["3", "3"]
