import pytest

from wazn.packages.errors import InputError
from wazn.packages.tables.files import read_table

CLEAN = {"surface": ["كتب", "قلم"], "root": ["ك.ت.ب", "ق.ل.م"], "pos": ["VERB", "NOUN"]}
CSV = "surface,root,pos\nكتب,ك.ت.ب,VERB\nقلم,ق.ل.م,NOUN\n"
JSONL = (
    '{"surface": "كتب", "root": "ك.ت.ب", "pos": "VERB"}\n'
    '{"pos": "NOUN", "surface": "قلم", "root": "ق.ل.م"}\n'
)


def read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("a.csv", CSV.replace(",", ";")),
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
        ("a.csv", CSV.encode("cp1256"), "not UTF-8"),
        ("a.csv", CSV.encode("utf-16"), "not UTF-8"),
        ("a.csv", CSV + "a,b,c,d\n", "line 4: 4 cells"),
        ("a.csv", CSV.replace("root", "POS"), "'pos' is there twice"),
        ("a.csv", CSV + '"a,b,c\n', "line 4"),
        ("a.csv", "", "no rows"),
        ("a.csv", CSV + "Total: 2\n", "line 4: 1 cells"),
        ("a.jsonl", JSONL + '{"surface": \n', "not JSON"),
        ("a.jsonl", JSONL + "3\n", "line 3: expected an object"),
        ("a.jsonl", '{"surface": "\\ud800"}', "line 1"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, content)
