"""UniMorph's files and tags. The rows are model-written."""

from wazn.packages.tables.files import read_table
from wazn.packages.tables.table import Table
from wazn.packages.tables.unimorph import with_tag_columns


def test_a_file_needs_no_header_and_its_tags_become_columns(tmp_path):
    lines = ["بنت\tالبنات\tN;DEF;FEM;PL \t", "", "كتب\tكاتب\tV.PTCP;ACT;MASC+FEM;PSS(3;SG);LGSPEC1"]
    (path := tmp_path / "arz").write_text("\n".join(lines), "utf-8")
    columns = dict(with_tag_columns(read_table(path)).columns)
    del columns["tags"]
    assert columns == {
        "lemma": ["بنت", "كتب"],
        "surface": ["البنات", "كاتب"],
        "pos": ["N", "V"],
        "definiteness": ["DEF", ""],
        "gender": ["FEM", "MASC+FEM"],
        "number": ["PL", ""],
        "verbform": ["", "V.PTCP"],
        "voice": ["", "ACT"],
        "possession": ["", "PSS(3;SG)"],
        "other_tags": ["", "LGSPEC1"],
    }


def test_other_tags_and_the_tables_own_columns_are_left_alone():
    notes = Table({"tags": ["rare;old", "n;loan", "poetic"]})
    assert with_tag_columns(notes) == notes
    assert with_tag_columns(Table({"tags": ["n;pl"], "pos": ["noun"]})).columns == {
        "tags": ["n;pl"],
        "pos": ["noun"],
        "number": ["PL"],
    }
