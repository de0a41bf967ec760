import json
import os
import subprocess
import sys
import weakref
from itertools import islice

import pytest

from wazn.lexicon import download, readings
from wazn.lexicon.camel import open_camel
from wazn.lexicon.errors import LexiconError
from wazn.lexicon.inflections import INFLECTIONS, Inflection, spellings
from wazn.lexicon.inventories import load_inventories
from wazn.lexicon.words import PARTS_OF_SPEECH, draw_words
from wazn.packages.spelling.keys import lemma_key, root_key, strip_diacritics, word_key


@pytest.mark.parametrize("root", ["س.#.ل", "سأل", "س-ء-ل", "س ئ ل", "سؤل", "\u200fس.و.ل", "ﺳﺄﻝ"])
def test_spellings_of_one_root_share_a_key(root):
    assert root_key(root) == "س.#.ل"


@pytest.mark.parametrize(
    "placeholder", ["NTWS", "ntws", "O", "FOREIGN", "DIGIT", "PUNC", "", "_", "N/A"]
)
def test_a_placeholder_is_no_root(placeholder):
    assert root_key(placeholder) == ""


def test_words_are_equal_however_they_were_pasted():
    pasted = ["علم", "عـلـم", "\u202bعلم\u202c", "ﻋﻠﻢ", "عَلَّمَ", "عَلَّمَ"]
    assert set(map(word_key, pasted)) == {"علم"}
    assert lemma_key("كَتَب-u_1") == "كتب"
    assert lemma_key("عامّ") != lemma_key("عام")


@pytest.fixture(scope="module")
def drawn(camel):
    return {pos: list(islice(draw_words(camel, pos, seed=3), 300)) for pos in PARTS_OF_SPEECH}


def share(words, holds):
    return sum(map(holds, words)) / len(words)


def labels(camel, surface):
    analyses = camel.analyzer.analyze(surface)
    return tuple(readings.sure_label(analyses, of) for of in (readings.gender, readings.number))


@pytest.mark.real
@pytest.mark.parametrize("pos", PARTS_OF_SPEECH)
def test_every_analysis_of_a_drawn_word_has_its_part_of_speech_and_root(camel, drawn, pos):
    words = drawn[pos][:60]
    assert len({word.surface for word in words}) == 60
    assert words[:10] != list(islice(draw_words(camel, pos, seed=4), 10))
    for word in words:
        analyses = camel.analyzer.analyze(word.surface)
        assert {(a["pos"].upper(), a["root"]) for a in analyses} == {(pos, word.root)}
        assert word.lemma in {a["lex"] for a in analyses}
        assert word.pattern
        assert strip_diacritics(word.vocalised) == word.surface
    assert share(drawn[pos], lambda word: bool(word.gender and word.number)) > 0.85


@pytest.mark.real
def test_nouns_and_adjectives_are_inflected_as_in_running_text(drawn):
    """The bounds lie around the shares in two treebanks, which docs/reference/recipes.md gives."""
    nouns, adjectives = drawn["NOUN"], drawn["ADJ"]
    plurals = [word for word in nouns if word.number == "pl"]
    assert 0.2 < len(plurals) / len(nouns) < 0.3
    assert 0.3 < share(plurals, lambda word: word.surface.endswith("ات")) < 0.45
    assert 0.02 < share(plurals, lambda word: word.vocalised.endswith(("ُونَ", "ِينَ"))) < 0.15
    assert 0.4 < share(nouns, lambda word: word.surface.startswith("ال")) < 0.5
    plurals = [word for word in adjectives if word.number == "pl"]
    assert len(plurals) / len(adjectives) < 0.05
    assert share(plurals, lambda word: word.surface.endswith(("ون", "ين"))) > 0.6
    for words in (nouns, adjectives):
        bare = [word.surface for word in words if not word.surface.startswith("ال")]
        assert 0.1 < sum(surface.endswith("ة") for surface in bare) / len(words) < 0.2


@pytest.mark.real
def test_verbs_are_inflected_as_in_running_text(camel, drawn):
    def is_imperfect(word):
        analyses = camel.analyzer.analyze(word.surface)
        return any(a["asp"] == "i" and a["diac"] == word.vocalised for a in analyses)

    imperfects = list(filter(is_imperfect, drawn["VERB"]))
    assert 0.43 < len(imperfects) / len(drawn["VERB"]) < 0.58
    assert 0.5 < share(imperfects, lambda word: word.surface[0] == "ي") < 0.65
    assert 0.28 < share(imperfects, lambda word: word.surface[0] == "ت") < 0.44
    assert 0.04 < share(imperfects, lambda word: word.surface[0] in "نأ") < 0.1
    assert share(drawn["VERB"], lambda word: (word.gender, word.number) == ("fem", "pl")) < 0.02


@pytest.mark.parametrize("pos", PARTS_OF_SPEECH)
def test_the_inflections_shares_make_a_thousand(pos):
    assert sum(inflection.share for inflection in INFLECTIONS[pos]) == 1_000


@pytest.mark.real
@pytest.mark.parametrize(
    ("lemma", "expected"),
    [("قال", "يقول"), ("رَمَى", "يرمي"), ("مَدّ", "يمد"), ("غَط\u0651\u064eى", "يغطي")],
)
def test_an_imperfect_is_an_indicative_and_not_a_jussive(camel, lemma, expected):
    stems = [stem for stem in camel.database.lemma_hash[lemma] if stem["pos"] == "verb"]
    imperfect = Inflection(1, "imperfect", "ي")
    assert {surface for surface, _ in spellings(imperfect, stems)} == {expected}


@pytest.mark.real
@pytest.mark.parametrize(("lemma", "expected"), [("إِجْراء", True), ("إِدْلاء", False)])
def test_a_verbal_noun_gets_a_plural_only_if_the_database_lists_one(camel, lemma, expected):
    plural = Inflection(1, "any", suffix="ات")
    assert any(spellings(plural, camel.database.lemma_hash[lemma])) == expected


@pytest.mark.real
@pytest.mark.parametrize(
    ("surface", "expected"),
    [
        ("تجاويف", ("", "")),  # r13 calls these three singular
        ("تقاويم", ("", "")),
        ("الصيارفة", ("", "")),
        ("الحرب", ("", "sg")),  # and these masculine
        ("الأرض", ("", "sg")),
        ("نستخدم", ("", "pl")),
        ("المدارس", ("fem", "pl")),
        ("الحضاري", ("masc", "sg")),
        ("المستثمرين", ("masc", "pl")),  # rarely a dual
        ("تستخدم", ("fem", "sg")),  # rarely "you use"
        ("استخدمت", ("fem", "sg")),
    ],
)
def test_labels_are_the_common_readings_or_empty_if_in_doubt(camel, surface, expected):
    assert labels(camel, surface) == expected


@pytest.mark.real
def test_the_common_reading_is_the_frequent_lemmas_in_the_active(camel):
    common = readings.common_readings(camel.analyzer.analyze("يكتب"))
    assert {(reading["lex"], reading["vox"]) for reading in common} == {("كَتَب", "a")}


@pytest.mark.real
@pytest.mark.parametrize(
    ("lemma", "expected"), [("أَصْعَب", True), ("حَزِين", True), ("طَبِيب", False), ("كِتاب", False)]
)
def test_adjectives_that_the_database_calls_nouns_are_known(camel, lemma, expected):
    stems = [stem for stem in camel.database.lemma_hash[lemma] if stem["pos"] == "noun"]
    assert any(map(readings.has_doubtful_pos, stems)) == expected


@pytest.mark.real
def test_a_lexicon_is_shared_while_it_is_in_use_and_then_freed(camel, tmp_path):
    assert open_camel() is camel
    (copy := tmp_path / "copy.db").write_bytes(download.fetch_r13().read_bytes())
    other = open_camel(copy)
    assert (other is camel, load_inventories(other) is load_inventories(other)) == (False, True)
    gone, other = weakref.ref(other), None
    assert gone() is None


@pytest.mark.real
def test_a_database_from_camel_data_gives_the_same_words_under_any_hash_seed(camel, tmp_path):
    folder = tmp_path / "data" / "mine"
    folder.mkdir(parents=True)
    (folder / "morphology.db").write_bytes(download.fetch_r13().read_bytes())
    component = {"default": "mine", "datasets": {"mine": {"path": "mine"}}}
    catalogue = {"version": "1", "packages": {}, "components": {"MorphologyDB": component}}
    (tmp_path / "catalogue.json").write_text(json.dumps(catalogue))
    code = (
        "from itertools import islice; from wazn.lexicon import camel, words;"
        "print(ascii(list(islice(words.draw_words(camel.open_camel('mine'), 'VERB', 1), 150))))"
    )
    env = os.environ | {"CAMELTOOLS_DATA": str(tmp_path), "PYTHONHASHSEED": "5"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert printed.strip() == ascii(list(islice(draw_words(camel, "VERB", 1), 150)))


def test_a_file_that_is_no_database_is_refused(tmp_path):
    (tmp_path / "x.db").write_text("not a database\n")
    with pytest.raises(LexiconError, match="not a CAMeL database"):
        open_camel(tmp_path / "x.db")


@pytest.mark.real
def test_a_download_with_another_hash_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(download, "WHEEL_SHA256", "0" * 64)
    with pytest.raises(LexiconError, match="SHA-256"):
        download.fetch_r13()
    assert not list((tmp_path / "lexicon").iterdir())
