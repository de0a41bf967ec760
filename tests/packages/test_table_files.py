import zipfile

import openpyxl
import pytest

from wazn.packages.errors import InputError
from wazn.packages.tables.files import read_table

CLEAN = {"surface": ["كتب", "قلم"], "root": ["ك.ت.ب", "ق.ل.م"], "pos": ["VERB", "NOUN"]}
CSV = "surface,root,pos\nكتب,ك.ت.ب,VERB\nقلم,ق.ل.م,NOUN\n"
JSONL = (
    '{"surface": "كتب", "root": "ك.ت.ب", "pos": "VERB"}\n'
    '{"pos": "NOUN", "surface": "قلم", "root": "ق.ل.م"}\n'
)
WORD = "\tكتب" + "\t_" * 8 + "\n"


def read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("a.csv", CSV.replace(",", ";")),
        ("a.csv", CSV.replace("\n", "\r")),
        ("a.csv", CSV.encode("cp1256")),
        ("a.txt", CSV.replace(",", "\t").replace("\n", "\r\n").encode("utf-16")),
        ("a.csv", ("\ufeff" + CSV).encode("utf-16-be")),
        ("a.csv", CSV.replace("surface,root", "\u200fsurface,\u202aro\u200bot\u202c")),
        ("a.jsonl", JSONL.replace("root", "\u200froot")),
        ("a.csv", CSV.replace(",", ", ")),
        ("a.txt", CSV.replace(",", "\t")),
        ("a.csv", "sep=;\n" + CSV.replace(",", ";")),
        ("a.csv", "My words,,\n,,\n" + CSV + ",,\n\n"),
        ("a.csv", "Exported, 2027\n" + CSV),
        ("a.csv", CSV.replace("surface,root,pos", " Surface ,ROOT,Pos")),
        ("a.csv", ",surface,root,pos\n0,كتب,ك.ت.ب,VERB\n1,قلم,ق.ل.م,NOUN\n"),
        ("a.jsonl", "\ufeff\n" + JSONL.replace("\n", "\r\n\r\n")),
        ("a.json", "[" + JSONL.replace("}\n{", "},\n{").replace(", ", ",\n ") + "]"),
        (
            "a.jsonl",
            JSONL.replace('"pos": "VERB"', '"f": {"pos": "VERB"}').replace(
                '"pos": "NOUN"', '"f": {"pos": "NOUN"}'
            ),
        ),
    ],
)
def test_files_as_people_save_them_give_the_same_table(tmp_path, name, content):
    assert read(tmp_path, name, content).columns == CLEAN


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CSV.encode("utf-32"), "not text in UTF-8"),
        ("a.csv", CSV + "a,b,c,d\n", "line 4: 4 cells"),
        ("a.csv", CSV.replace("root", "POS"), "'pos' is there twice"),
        ("a.csv", CSV + '"a,b,c\n', "line 4"),
        ("a.csv", "", "no rows"),
        ("a.csv", CSV + "Total: 2\n", "line 4: 1 cells"),
        ("a.jsonl", JSONL + '{"surface": \n', "not JSON"),
        ("a.jsonl", JSONL + "3\n", "line 3: expected an object"),
        ("a.jsonl", '{"surface": "\\ud800"}', "line 1"),
        ("a.conllu", f"0{WORD}1{WORD}", "line 1 needs an ID, counted from 1"),
        ("a.conllu", f"1{WORD}_{WORD}", "line 2 needs an ID"),
        ("a.conllu", f"# global.columns = ID FORM\n1{WORD}", "10 tab-separated fields, not 2"),
        ("a.conllu", "# global.columns = ID UPOS\n1\tNOUN", "lacks ID or FORM"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, content)


def test_a_workbook_takes_as_many_names_as_it_has_columns(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["كتب", "VERB"])
    book.active.append(["قلم"])
    book.save(path := tmp_path / "a.xlsx")
    table = read_table(path, header=["surface", "pos"])
    assert table.columns == {"surface": ["كتب", "قلم"], "pos": ["VERB", ""]}
    with pytest.raises(InputError, match=r"names 3 columns, but .* has 2"):
        read_table(path, header=["surface", "root", "pos"])


def test_a_workbook_with_a_damaged_sheet_is_refused(tmp_path):
    openpyxl.Workbook().save(path := tmp_path / "a.xlsx")
    with zipfile.ZipFile(path) as archive:
        sheet = archive.getinfo("xl/worksheets/sheet1.xml")
    content = bytearray(path.read_bytes())
    content[sheet.header_offset + 30 + len(sheet.filename)] = 0xFF  # its first compressed byte
    with pytest.raises(InputError, match="not a readable xlsx workbook"):
        read(tmp_path, "a.xlsx", content)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1256"])
@pytest.mark.parametrize("row", ["قال,qwl,d,VERB", "و,CCONJ,في,ADP", "القتلى,q.t.l,NOUN,ق.ت.ل"])
def test_a_short_file_that_looks_like_noise_is_not_misread(tmp_path, row, encoding):
    table = read(tmp_path, "a.csv", f"a,b,c,d\n{row}".encode(encoding))
    assert [cells[0] for cells in table.columns.values()] == row.split(",")


@pytest.mark.parametrize(("name", "mark"), [("a.tsv", "\t"), ("a.txt", "\t"), ("a.csv", ",")])
@pytest.mark.parametrize("cell", ["Case=Nom|Definite=Ind|Gender=Masc|Number=Sing", "a;b;c;d"])
def test_a_mark_inside_cells_is_not_the_delimiter(tmp_path, name, mark, cell):
    table = read(tmp_path, name, f"surface{mark}feats\n" + f"كتاب{mark}{cell}\n" * 4)
    assert table.columns == {"surface": ["كتاب"] * 4, "feats": [cell] * 4}


def test_an_unquoted_tsv_keeps_the_quotation_marks_around_a_whole_cell(tmp_path):
    table = read(tmp_path, "a.tsv", 'a\tb\n" قال لي "\t1\nقال " لا "\t2\n')
    assert table["a"] == ['" قال لي "', 'قال " لا "']
    assert read(tmp_path, "b.tsv", 'a\tb\n"قال ""لا"""\t1\n')["a"] == ['قال "لا"']


@pytest.mark.parametrize(
    ("cells", "read_as"),
    [
        (['" جاء رجل "', "نام ولد"], '" جاء رجل "'),
        (['"جاء, ثم نام"', "نام, ثم قام"], '"جاء, ثم نام"'),
        (['"جاء, ثم نام"', "نام ولد"], "جاء, ثم نام"),  # Excel quotes a cell with a comma
        (['"جاء رجل"', '"نام ولد"', "NA"], "جاء رجل"),  # R quotes all text
    ],
)
def test_quotation_marks_are_text_where_a_writer_would_not_have_added_them(
    tmp_path, cells, read_as
):
    text = "a\tb\n" + "".join(f"{cell}\t1\n" for cell in cells)
    assert read(tmp_path, "a.tsv", text)["a"][0] == read_as


def test_a_file_without_a_header_gets_the_given_one(tmp_path):
    (path := tmp_path / "a.csv").write_text(CSV.partition("\n")[2], "utf-8")
    assert read_table(path, ["Surface", "root", "pos"]).columns == CLEAN
    with pytest.raises(InputError, match=r"names 4 columns, but .*a\.csv has 3"):
        read_table(path, ["surface", "root", "pos", "case"])
    with pytest.raises(InputError, match="line 1: 3 cells under 2"):
        read_table(path, ["surface", "root"])


def test_a_nested_key_never_replaces_a_dotted_one(tmp_path):
    with pytest.raises(InputError, match=r"'f\.g' is there twice"):
        read(tmp_path, "a.jsonl", '{"f.g": "1", "f": {"g": "2"}, "g": "3"}')
