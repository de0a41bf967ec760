"""A look-up gives only readings that fit every clue. The words are model-written."""

import pytest

from wazn.builder.data.gaps import fill_gaps
from wazn.builder.data.sources import Words
from wazn.builder.data.user_data import Reading
from wazn.lexicon.clues import may_spell
from wazn.lexicon.lookup import look_up
from wazn.packages.tables.table import Table


@pytest.mark.parametrize(
    ("typed", "full", "fits"),
    [
        ("كتب", "كَتَّبَ", True),
        ("كُتب", "كُتُبٌ", True),
        ("كُتب", "كَتَبَ", False),
        ("كتْب", "كَتَبَ", False),
        ("علّم", "عَلَّمَ", True),
        ("علّم", "عَلِمَ", False),
        ("عَلَمَ", "عَلَّمَ", False),
        ("كِتَابُ", "كِتابٍ", True),
        ("كتاباً", "كِتابًا", True),
        ("الشَّمْس", "الشَمس", True),
        ("الاقلام", "الأَقْلام", True),
        ("مدرسه", "مَدْرَسَة", True),
        ("مدرسة", "مُدَرِّسه", False),
        ("مآل", "مال", False),
        ("هذا", "هٰذا", True),
    ],
)
def test_each_sign_that_was_typed_must_agree(typed, full, fits):
    assert may_spell(typed, full) == fits


@pytest.mark.real
@pytest.mark.parametrize(
    ("word", "known", "lemmas"),
    [
        ("كُتب", {"pos": "N"}, ["كِتاب"]),
        ("كتب", {"pos": "verb", "lemma": "كَتَب-u_1"}, ["كَتَب"]),
        ("حزين", {"pos": "ADJ", "root": "حزن"}, ["حَزِين"]),
        ("الأقلام", {"pos": "my-own-tag", "lemma": "qalam", "root": "r1"}, ["قَلَم"]),
        ("لَأَخْرُجَنَّ", {"pos": "VERB"}, []),
        ("الأقلام", {"pos": "VERB"}, []),
        ("الأقلام", {"root": "ك.ت.ب"}, []),
        ("الأقلام", {"lemma": "كتاب"}, []),
    ],
)
def test_no_clue_is_dropped(camel, word, known, lemmas):
    assert look_up(camel, word, known)["lemma"] == lemmas


@pytest.mark.real
def test_a_word_that_nothing_fits_gets_no_label_but_stays_with_its_relatives():
    table = Table({"surface": ["يِكْتِبُوا", "مكتوب", "book"]})
    filled = fill_gaps(Words(table), Reading()).table
    assert filled["root"] == ["", "ك.ت.ب", ""]
    assert filled["root_candidates"] == ["ك.ت.ب", "", ""]
    assert (filled["lookup"][0], filled["lookup"][2]) == ("unfitting", "unanalysed")


def test_a_table_in_another_script_is_never_looked_up(tmp_path):
    words = Words(Table({"surface": ["ספרים", "בית", "books"]}))
    assert fill_gaps(words, Reading(lexicon=tmp_path / "absent.db")) is words
