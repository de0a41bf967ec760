"""The recipe `treebank`, whose words don't show their case. The sentences are model-written."""

import functools
import hashlib
import http.server
import threading
from collections import Counter

import pytest

from tests import synthetic
from tests.conftest import published_data
from wazn.builder.build import build_bundle
from wazn.builder.data.case_clues import with_case_clues
from wazn.builder.data.user_data import Reading
from wazn.builder.dataset import load_dataset
from wazn.builder.recipes import load_recipe
from wazn.packages.bundle import load_bundle
from wazn.packages.errors import InputError
from wazn.packages.tables.table import Table


@pytest.mark.parametrize(
    ("written", "lemma", "number", "clue"),
    [
        ("[الكتابُ]", "كِتاب", "Sing", "none"),
        ("و[كتابٍ]،", "كِتاب", "Sing", "none"),
        ("في [مدرست]ه", "مَدرَسَة", "Sing", "none"),
        ("[المكان]", "مَكان", "Sing", "none"),
        ("[العربي]", "عَرَبِيّ", "Sing", "none"),
        ("[الإحصاء]", "إِحصاء", "Sing", "none"),
        ("[بالغ]", "بالِغ", "Sing", "none"),
        ("[بالغة]", "بالِغ", "Sing", "none"),
        ("[البنوك]", "بَنك", "Plur", "none"),
        ("[المعلمات]", "مُعَلِّم", "Plur", "none"),
        ("[كتاباً]", "كِتاب", "Sing", "ending"),
        ("[المعلمون]", "مُعَلِّم", "Plur", "ending"),
        ("[المعلمين]", "مُعَلِّم", "Sing", "ending"),
        ("[المعلمين]", "", "", "ending"),
        ("[كتابان]", "كِتاب", "Dual", "ending"),
        ("[معلمو] المدرسة", "مُعَلِّم", "Plur", "ending"),
        ("[معلموها]", "مُعَلِّم", "Plur", "ending"),
        ("[أبو]ه", "أَبو", "Sing", "ending"),
        ("[ذي]", "ذُو", "Sing", "ending"),
        ("[أصدقاؤ]ه", "صَدِيق", "Plur", "ending"),
        ("[أصدقائه]", "صَدِيق", "Plur", "ending"),
        ("ذهب بِ[القلم]", "قَلَم", "Sing", "preposition"),
        ("ول[لسلطة]", "سُلطَة", "Sing", "preposition"),
        ("[بالقلم]", "قَلَم", "Sing", "preposition"),
        ("[2016]", "", "", "not-arabic"),
    ],
)
def test_what_spelling_gives_away_is_named(written, lemma, number, clue):
    start, end = written.index("["), written.index("]") - 1
    sentence = written.replace("[", "").replace("]", "")
    row = {"surface": sentence[start:end], "lemma": lemma, "number": number, "sentence": sentence}
    row |= {"start": str(start), "end": str(end)}
    found = with_case_clues(Table({name: [cell] for name, cell in row.items()}))
    assert found["case_clue"] == [clue]
    assert (
        found["sentence"][0][int(found["start"][0]) : int(found["end"][0])] == found["surface"][0]
    )


def treebank():
    """Each sentence has a verb, a noun with its case vowel, an accusative alif and a pronoun."""
    lines = []
    for index, row in enumerate(synthetic.words(60)):
        case, vowel = [("Nom", "\u064f"), ("Acc", "\u064e"), ("Gen", "\u0650")][index % 3]
        noun = "ال" + row["root"].replace(".", "") + "ة"
        words = [
            ("وَجَدَ", "VERB", "_", "_"),
            (noun + vowel, "NOUN", f"Case={case}|Number=Sing", f"Root={row['root']}"),
            ("قلماً", "NOUN", "Case=Acc|Number=Sing", "_"),
            ("هو", "PRON", "Case=Nom", "_"),
        ]
        lines += [f"# sent_id = {index}"]
        lines += [
            f"{i}\t{form}\t_\t{pos}\t_\t{features}\t0\tdep\t_\t{misc}"
            for i, (form, pos, features, misc) in enumerate(words, 1)
        ]
        lines += [f"5\t{index}\t_\tNUM\t_\t_\t0\tdep\t_\t_", ""]
    return "\n".join(lines).encode()


def test_the_pinned_treebank_is_fetched_once_and_shown_without_clues(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("wazn.builder.data.sources.user_cache_path", lambda _: tmp_path / "cache")
    (tmp_path / "ar.conllu").write_bytes(content := treebank())
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/ar.conllu"
        moved = load_recipe("treebank").changed({"data.url": address, "data.fill": False})
        with pytest.raises(InputError, match="lacks the recipe's SHA-256, a6d574a4"):
            load_dataset(moved, None, Reading(), None)
        pinned = moved.changed({"data.sha256": hashlib.sha256(content).hexdigest()})
        load_dataset(pinned, None, Reading(), None)
        server.shutdown()
    with load_bundle(build_bundle(pinned, tmp_path / "case.h5", model=tiny("llama2")[1])) as bundle:
        items = bundle.to_frame()
        assert bundle.stated("recipe", "target") == "case"
        assert bundle.stated("data", "licence") == "CC-BY-SA-3.0"
    assert Counter(items["case"]) == {"Nom": 68, "Acc": 67, "Gen": 67}
    assert items["surface"].str.fullmatch("ال...ة").all()
    assert (
        items["prompt"].str.rstrip("0123456789") == "وجد " + items["surface"] + " قلما هو "
    ).all()


def test_the_words_with_clues_can_be_asked_for(tmp_path):
    (path := tmp_path / "mine.conllu").write_bytes(treebank())
    reading = Reading(keep={"case_clue": "none,ending"}, fill=False)
    dataset = load_dataset(load_recipe("treebank"), path, reading, None, share_sentences=True)
    assert set(dataset.items["case_clue"]) == {"none", "ending"}
    assert dataset.provenance["data"]["licence"] == "not stated"


@pytest.mark.real
def test_no_word_of_a_real_treebank_keeps_an_ending_or_preposition_that_tells():
    recipe = load_recipe("treebank").changed({"split.by": "lemma"})
    path = published_data("treebank", "ar_pud-150.conllu")
    items = load_dataset(recipe, path, Reading(fill=False), None, share_sentences=True).items
    assert len(items) > 1_000
    for word, sentence, start in zip(
        *map(items.get, ("surface", "sentence", "start")), strict=True
    ):
        assert sentence.startswith(word, int(start))
        assert not sentence[: int(start)].endswith(("ب", "ل", "ك"))
        assert not word.endswith(("ا", "ثون", "يين", "تين"))
        assert not set(sentence) & set("\u064b\u064c\u064d\u064e\u064f\u0650")


def test_another_target_keeps_every_word_that_has_it_as_it_is_written(tmp_path):
    (path := tmp_path / "mine.conllu").write_bytes(
        treebank().replace(b"Case=Nom\t", b"Number=Plur\t")
    )
    recipe = load_recipe("treebank").changed({"target": "number"})
    items = load_dataset(recipe, path, Reading(fill=False), None, share_sentences=True).items
    assert Counter(items["number"]) == {"Sing": 2 * 202, "Plur": 202}
    assert {"قلماً", "هو"} <= set(items["surface"])
