import json
import os
import subprocess
import sys
from itertools import islice

import pytest

from wazn.lexicon import download
from wazn.lexicon.camel import open_camel
from wazn.lexicon.errors import LexiconError
from wazn.lexicon.words import PARTS_OF_SPEECH, draw_words
from wazn.packages.spelling.keys import lemma_key, root_key, word_key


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


@pytest.mark.real
@pytest.mark.parametrize("pos", PARTS_OF_SPEECH)
def test_every_analysis_of_a_drawn_word_has_its_labels(camel, pos):
    words = list(islice(draw_words(camel, pos, seed=3), 60))
    assert len({word.surface for word in words}) == 60
    assert words != list(islice(draw_words(camel, pos, seed=4), 60))
    for word in words:
        analyses = camel.analyzer.analyze(word.surface)
        assert {(a["pos"].upper(), a["root"]) for a in analyses} == {(pos, word.root)}
        assert word.lemma in {a["lex"] for a in analyses}
        assert all([word.pattern, word.gender, word.number])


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
