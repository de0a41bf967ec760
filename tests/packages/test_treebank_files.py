"""Treebanks as they are distributed. The sentences are model-written."""

from itertools import starmap

import pytest

from wazn.builder.data.places import with_spans
from wazn.packages.errors import InputError
from wazn.packages.tables.files import read_table


def read(tmp_path, *lines):
    (path := tmp_path / "a.conllu").write_text("\n".join(lines) + "\n", "utf-8")
    return read_table(path)


def bare(index, form):
    return f"{index}\t{form}" + "\t_" * 8


def test_the_order_of_the_columns_holds_for_every_sentence(tmp_path):
    table = read(
        tmp_path,
        "# global.columns = ID UPOS FORM LEMMA",
        "1\tVERB\tنام\tنَام",
        "",
        "1\tNOUN\tباب\tبَاب",
    )
    assert (table["pos"], table["lemma"]) == (["VERB", "NOUN"], ["نَام", "بَاب"])


def test_two_spaces_in_a_field_shift_no_other(tmp_path):
    assert read(tmp_path, "1\tباب\tبَاب  1\tNOUN" + "\t_" * 6)["pos"] == ["NOUN"]


@pytest.mark.parametrize(
    ("token", "words", "covered"),
    [
        ("ביתו", "בית_ _של_ _הוא", "בית"),
        ("בבית", "ב ה_ בית", "ב בית"),
        ("בהר", "ב ה_ הר", "ב הר"),
        ("דרכו", "דרך_ _של_ _הוא", "דרכ"),
        ("لمدرسته", "ل مدرسة ه", "ل مدرست ه"),
        ("للباب", "ل الباب", "ل لباب"),
        ("للغة", "ل اللغة", "ل لغة"),
        ("مما", "من ما", "م ما"),
        ("منا", "من نا", "من نا"),
        ("رماه", "رمى ه", "رما ه"),
        ("أصدقائه", "أصدقاء ه", "أصدقائ ه"),
        ("علي", "على ي", "علي"),
    ],
)
def test_a_word_covers_its_own_letters_or_is_left_out(tmp_path, caplog, token, words, covered):
    words, covered = words.split(), covered.split()
    table = read(tmp_path, bare(f"1-{len(words)}", token), *starmap(bare, enumerate(words, 1)))
    spans = zip(table["start"], table["end"], strict=True)
    assert [token[int(start) : int(end)] for start, end in spans] == covered
    if len(covered) < len(words):
        assert f"left out {len(words) - len(covered)} words" in caplog.text
    assert with_spans(table).columns == table.columns


def test_withheld_text_is_refused_or_left_out(tmp_path, caplog):
    withheld = ["# text = _ _", bare(1, "_"), bare(2, "_"), ""]
    with pytest.raises(InputError, match="is withheld"):
        read(tmp_path, *withheld * 2)
    assert read(tmp_path, *withheld, bare(1, "باب"), bare(2, "_"))["surface"] == ["باب", "_"]
    assert "its text is withheld" in caplog.text


def test_each_word_has_its_heads_columns(tmp_path):
    table = read(
        tmp_path,
        "1\tمدن\tمَدِينَة\tNOUN\tNN\tGender=Fem|Number=Plur\t0\troot\t_\t_",
        "2\tكبيرة\tكَبِير\tADJ\tJJ\tNumber=Sing\t1\tamod\t_\t_",
    )
    expected = {
        "head": ["0", "1"],
        "head_surface": ["", "مدن"],
        "head_lemma": ["", "مَدِينَة"],
        "head_pos": ["", "NOUN"],
        "head_gender": ["", "Fem"],
        "head_number": ["", "Plur"],
        "number": ["Plur", "Sing"],
    }
    assert {name: table[name] for name in expected} == expected
