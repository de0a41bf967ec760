"""A state is the word's own, wherever its place comes from. The sentences are model-written."""

import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import synthetic
from wazn.builder.data.places import with_spans
from wazn.builder.data.prompts import render_prompts
from wazn.builder.data.sources import Words
from wazn.builder.data.user_data import Reading, choose_words
from wazn.packages.errors import InputError
from wazn.packages.tables.files import read_table
from wazn.packages.tables.table import Table

SENTENCE = "🙂 فتح المعلم بابه، ثم قيل: والقلم؟"


def one_row(**cells):
    return Table({name: [str(cell)] for name, cell in cells.items()})


def captured(table, template="{sentence}"):
    return [each.text[slice(*each.span)] for each in render_prompts(template, table, True)]


def placed(word, **place):
    return captured(with_spans(one_row(surface=word, sentence=SENTENCE, **place)))[0]


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.tsv", "padded.csv"])
def test_offsets_count_the_spaces_before_an_indented_sentence(tmp_path, name):
    # Three characters further on, the same word stands again.
    row = {"surface": "لا", "text": "   لا لا يا رجل", "start": 3, "end": 5}
    with (path := tmp_path / name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t" if "tsv" in name else ",").writerows([row, row.values()])
    if name == "a.jsonl":
        synthetic.write_jsonl(path, [row])
    if name == "padded.csv":
        path.write_text("surface, text, start, end\nلا, لا لا يا رجل, 0, 2\n", "utf-8")
    table = choose_words(Words(read_table(path)), Reading({"sentence": "text"})).table
    assert (table["sentence"], table["start"], table["end"]) == (["لا لا يا رجل"], ["0"], ["2"])


@pytest.mark.parametrize(
    ("start", "end", "cause"),
    [
        (7, 13, "seem to count from 1."),
        (7, 12, "count from 1, and to end at the last letter"),
        (6, 11, "seem to end at the last letter"),
        (12, 24, "bytes of UTF-8"),
        (106, 112, "not at character 106"),
        (6, 17, "the text there is 'المعلم بابه'"),
        (-1, 5, "not a count from 0"),
    ],
)
def test_offsets_in_another_unit_or_from_another_origin_are_refused(start, end, cause):
    with pytest.raises(InputError, match=cause):
        placed("المعلم", start=start, end=end)


@given(st.sampled_from(["فتح", "المعلم", "ثم", "قيل"]), st.integers(-2, 2), st.integers(-2, 2))
def test_any_span_gives_the_word_or_is_refused(word, early, late):
    start = SENTENCE.index(word)
    row = one_row(
        surface=word, sentence=SENTENCE, start=start + early, end=start + len(word) + late
    )
    try:
        assert captured(row) == [word]
    except InputError:
        assert (early, late) != (0, 0)


@pytest.mark.parametrize(
    ("word", "place", "found"),
    [
        ("المُعَلِّمُ", {"start": "6.0", "end": "12.0"}, "المعلم"),
        ("المعلم", {"start": 5, "end": 13}, "المعلم"),
        ("باب", {"start": 13}, "باب"),
        ("باب", {"word_index": 3}, "باب"),
        ("معلم", {"word_index": 2}, "معلم"),
        ("قلم", {"word_index": 6}, "قلم"),
    ],
)
def test_a_word_is_found_beside_its_clitics_and_punctuation(word, place, found):
    assert placed(word, **place) == found


@pytest.mark.parametrize(
    ("word", "place"),
    [
        ("علم", {"word_index": 2}),
        ("فت", {"word_index": 1}),
        ("قال", {"word_index": 5}),
        ("قال", {"start": 22, "end": 25}),
    ],
)
def test_another_word_with_the_same_letters_in_it_is_refused(word, place):
    with pytest.raises(InputError, match=f"{word} is not"):
        placed(word, **place)


@pytest.mark.parametrize("mark", ["\u061c", "\u200f", "\u202b", "\u0640"])
def test_a_mark_beside_a_word_is_not_part_of_it(mark):
    row = one_row(surface=f"{mark}القلم{mark}", sentence="هذا القلم لي")
    assert captured(row, "{surface}") == captured(row) == ["القلم"]


@pytest.mark.real
def test_the_first_and_last_tokens_of_a_marked_word_hold_letters():
    from wazn.builder.llama.model import open_model
    from wazn.builder.models import find_gguf

    marked, clean = (
        render_prompts("الكلمة: {surface}", one_row(surface=word), True)[0]
        for word in ("\u061cالقلم\u061c", "القلم")
    )
    with open_model(find_gguf("openai-community/gpt2").path) as model:
        tokens = model.tokenizer.locate(marked)
        spelt = b"".join(map(model.tokenizer.piece, tokens.ids[slice(*tokens.span)]))
        assert spelt.decode() == "القلم"
        assert len(tokens.ids) > len(model.tokenizer.locate(clean).ids)


@pytest.mark.parametrize("word", ["NA", "nan", "#N/A", "\u200f"])
def test_a_missing_word_is_refused(word):
    with pytest.raises(InputError, match="item 2: the surface is"):
        choose_words(Words(Table({"surface": ["قلم", word, "باب"]})), Reading())


def test_null_is_a_word_among_english_ones():
    words = ["null", "None", "cats"]
    assert choose_words(Words(Table({"surface": words})), Reading()).table["surface"] == words
