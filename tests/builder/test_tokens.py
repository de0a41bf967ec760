"""`wazn tokens`, against values worked out by hand and against transformers' tokenizers."""

import json
import shutil
import string

import pytest
import tokenizers
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import models, normalizers, pre_tokenizers

from tests import tiny_models
from tests.builder.test_hub import hub, split  # noqa: F401
from wazn.builder.tokens import measure_tokenizers
from wazn.builder.tokens.alignment import score_spans
from wazn.builder.tokens.spans import UNKNOWN, token_spans
from wazn.builder.tokens.vocabularies import open_vocabulary
from wazn.lexicon.segments import cut_word, segment
from wazn.packages.bundle import load_bundle
from wazn.packages.errors import InputError

PIECES = ["[UNK]", "a", "و", "وال", "كتب", "##كتاب", "##ها", "##قل", "##م", "ال", "##ام"]
ROWS = [
    ("وكتابها", "و+كتاب+ها"),  # tokens و|كتاب|ها
    ("والقلم", "و+ال+قلم"),  # وال|قل|م
    ("كتب", "كتب"),  # كتب
    ("كتب", "كتب"),
    ("القلم", ""),  # ال|قل|م, with no morphemes given
]


@pytest.fixture
def wordpiece(tmp_path):
    """A folder with a tokenizer that strips accents, and nothing else."""
    vocabulary = {piece: index for index, piece in enumerate(PIECES)}
    tokenizer = tokenizers.Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    (folder := tmp_path / "pieces").mkdir()
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def table(folder, rows, header=("surface", "segments")):
    (path := folder / "words.tsv").write_text("".join("\t".join(r) + "\n" for r in [header, *rows]))
    return path


def spans(*ends):
    return list(zip((0, *ends), ends, strict=False))


def test_the_figures_are_those_worked_out_by_hand(wazn, wordpiece, tmp_path):
    arguments = ["tokens", "--model", wordpiece, "--data", table(tmp_path, ROWS)]
    assert json.loads(wazn(*arguments, "--json").stdout) == [
        {
            "model": "pieces",
            "words": 5,
            "tokens": 11,
            "fertility": 2.2,
            "space_tokens": 0,
            "unknown_words": 0,
            "gold": "the segments column",
            "segmented_words": 4,
            "boundary_precision": 3 / 4,
            "boundary_recall": 3 / 4,
            "boundary_f1": 3 / 4,
            "morpheme_f1": (1 + 0 + 1 + 1) / 4,
            "coverage": pytest.approx((1 + 2 / 3 + 1 + 1) / 4),
        }
    ]
    row = wazn(*arguments).stdout.splitlines()[1]
    assert row.split() == ["pieces", "11", "2.20", "75.0%", "75.0%", "75.0%", "75.0%", "91.7%"]


def test_a_morpheme_is_not_covered_by_a_token_that_ends_inside_the_next():
    assert score_spans([(spans(4, 10), spans(6, 10))])["coverage"] == 0
    assert score_spans([(spans(4, 10), spans(10))])["coverage"] == 1


def test_boundaries_are_pooled_and_morphemes_averaged():
    scores = score_spans([(spans(2, 4), spans(2, 4)), (spans(2, 8), spans(1, 2, 4, 6, 8))])
    assert scores == pytest.approx(
        {
            "boundary_precision": 2 / 5,
            "boundary_recall": 1,
            "boundary_f1": 4 / 7,
            "morpheme_f1": 1 / 2,
            "coverage": 1 / 2,
        }
    )
    assert score_spans([(spans(4), spans(4))])["boundary_f1"] == 0  # as in the authors' code


@pytest.mark.parametrize(
    ("word", "pieces", "ends"),
    [
        ("كتب", [" ", "كت", "ب"], (4, 6)),
        ("كتب", [b" \xd9", b"\x83", "تب"], (1, 2, 6)),
        ("كَتَبَ", [" كت", "ب"], (8, 12)),
        ("سألها", [" سا", "ل", "ها"], (4, 6, 10)),
        ("كتـــاب", [" كت", "اب"], (10, 14)),
        ("عل\u0651\u064eم", [" عل", b"\xd9", b"\x8e", "\u0651م"], (4, 5, 6, 10)),
        ("\ufefbم", [" ل", "ا", "م"], (2, 3, 5)),
        ("كتچچب", [" كت", UNKNOWN, "ب"], (4, 8, 10)),
        ("كتچ", [UNKNOWN], (6,)),
        ("أ.ب", [" أ", " .", " ب"], (2, 3, 5)),
    ],
    ids=[
        *("space", "half a letter", "vowels dropped", "hamza dropped", "tatweel dropped"),
        *("marks reordered", "ligature", "unknown part", "unknown word", "spaces added"),
    ],
)
def test_tokens_are_traced_to_the_bytes_of_the_word_as_written(word, pieces, ends):
    pieces = [piece if isinstance(piece, bytes) else piece.encode() for piece in pieces]
    assert token_spans(word, pieces) == spans(*ends)


@given(st.text(min_size=1).filter(lambda text: text.strip(" ")), st.lists(st.binary(max_size=3)))
def test_spans_tile_the_word_whatever_the_tokens_spell(word, pieces):
    found = token_spans(word, pieces)
    assert found == spans(*sorted({end for _, end in found}))
    assert found[-1][1] == len(word.replace(" ", "").encode())


@pytest.mark.parametrize("kind", ["qwen2", "llama2", "gemma2", "bert", "xlm-roberta"])
def test_a_folder_and_its_gguf_both_cut_words_as_transformers_does(kind, tiny):
    folder, converted = tiny(kind)
    oracle = transformers.AutoTokenizer.from_pretrained(folder)
    with open_vocabulary(str(folder)) as original, open_vocabulary(str(converted)) as gguf:
        for word in tiny_models.WORDS:
            pieces = original.pieces(word)
            count = len(oracle.tokenize(f"The {word}")) - len(oracle.tokenize("The"))
            assert len(pieces) == len(gguf.pieces(word)) == count
            assert token_spans(word, pieces) == token_spans(word, gguf.pieces(word))
            if kind in ("bert", "xlm-roberta"):  # their offsets are whole letters
                offsets = oracle(word, add_special_tokens=False, return_offsets_mapping=True)
                tokens = zip(offsets.tokens(), offsets["offset_mapping"], strict=True)
                ends = [2 * end for token, (_, end) in tokens if token != "▁"]
                assert token_spans(word, pieces) == spans(*ends)


def test_a_token_of_the_space_alone_counts_but_makes_no_boundary(tmp_path):
    pieces = [("<unk>", 0), ("▁", -1), ("ال", -1), ("قلم", -1)]
    pieces += [(letter, -1) for letter in string.ascii_lowercase]
    tokenizer = tokenizers.Tokenizer(models.Unigram(pieces, 0))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    [found] = measure_tokenizers(tmp_path, table(tmp_path, [("القلم", "ال+قلم")]))
    assert (found.tokens, found.space_tokens) == (3, 1)
    assert found.boundary_f1 == found.morpheme_f1 == found.coverage == 1


def test_unknown_words_are_counted_and_warned_of(wazn, wordpiece, tmp_path):
    words = table(tmp_path, [("شجرة", "شجر+ة"), ("الأَم", "ال+أم")])
    result = wazn("tokens", "--model", wordpiece, "--data", words, "--json")
    [found] = json.loads(result.stdout)
    assert (found["tokens"], found["unknown_words"], found["boundary_recall"]) == (3, 1, 0.5)
    assert "unknown token" in result.stderr


@pytest.mark.parametrize(
    "cell", ["و+كتاب+ها", "و+_كتاب_+ها", "و كتاب ها", "و-كتاب-ها", "وَ+كِتاب+ُ+ها", "وـ|كتاب|ـها"]
)
def test_segments_may_be_written_in_any_usual_way(cell, wordpiece, tmp_path):
    [found] = measure_tokenizers(wordpiece, table(tmp_path, [("وكتابها", cell)]))
    assert found.morpheme_f1 == 1


def test_segments_may_be_a_json_list_or_the_only_column(wordpiece, tmp_path):
    row = {"word": "وكتابها", "segments": ["و", "كتاب", "ها"]}
    (listed := tmp_path / "words.jsonl").write_text(json.dumps(row))
    for path in (listed, table(tmp_path, [["و+كتاب+ها"]], ["segments"])):
        assert measure_tokenizers(wordpiece, path)[0].morpheme_f1 == 1


def test_segments_that_do_not_spell_their_word_are_named(wazn, wordpiece, tmp_path):
    arguments = ["tokens", "--model", wordpiece, "--json", "--data"]
    result = wazn(*arguments, table(tmp_path, [*ROWS, ("مما", "من+ما")]))
    assert "line 7" in result.stderr
    assert json.loads(result.stdout)[0]["segmented_words"] == 4
    assert "line 2" in wazn(*arguments, table(tmp_path, [("كتب", "ktb")]), status=2).stderr


@pytest.mark.parametrize(
    ("word", "morphemes", "pieces"),
    [
        ("للمدرسة", "ل ال مدرس ة", "ل ل مدرس ة"),
        ("مدرستهم", "مدرسة هم", "مدرست هم"),
        ("مستواه", "مستوى ه", "مستوا ه"),
        ("أصدقائه", "أصدقاء ه", "أصدقائ ه"),
        ("وَكِتَابُهَا", "و كتاب ها", "وَ كِتَابُ هَا"),
    ],
)
def test_morphemes_are_found_in_the_word_as_joining_spells_them(word, morphemes, pieces):
    assert cut_word(word, morphemes.split()) == tuple(pieces.split())


@pytest.mark.real
def test_camel_cuts_only_the_words_on_which_its_analyses_agree(camel):
    assert segment(camel, "سيكتبونها") == ("س", "ي", "كتب", "ون", "ها")
    assert segment(camel, "للسلطة") == ("ل", "ل", "سلط", "ة")
    assert segment(camel, "استخرج") == ("استخرج",)
    assert segment(camel, "وجد") is None  # a verb, or و + جد
    assert segment(camel, "قلزقلز") is None


@pytest.mark.real
def test_a_file_without_segments_is_cut_by_camel(wordpiece, tmp_path):
    words = table(tmp_path, [["وكتابها"], ["وجد"]], ["word"])
    [found] = measure_tokenizers(wordpiece, words)
    assert (found.words, found.segmented_words, found.gold) == (2, 1, "CAMeL r13")
    assert found.morpheme_f1 == 1


def test_a_hub_name_fetches_the_tokenizer_alone_and_once(hub, tiny, tmp_path):  # noqa: F811
    folder, words = tiny("bert")[0], table(tmp_path, ROWS)
    hub.publish("lab/bert", folder)
    [found] = measure_tokenizers("lab/bert", words)
    assert sorted(hub.downloads) == ["tokenizer.json", "tokenizer_config.json"]
    assert found.tokens == measure_tokenizers(folder, words)[0].tokens
    hub.refusal = (500, {})
    assert measure_tokenizers("lab/bert", words) == [found]


def test_a_gguf_is_read_only_as_far_as_its_header(hub, tiny, tmp_path):  # noqa: F811
    converted, words = tiny("qwen2")[1], table(tmp_path, ROWS)
    expected = measure_tokenizers(converted, words)[0].tokens
    hub.publish("lab/q", {"q.gguf": converted.read_bytes()[:40_000]})
    assert converted.stat().st_size > 200_000
    assert measure_tokenizers("lab/q:q.gguf", words)[0].tokens == expected
    assert not list(tmp_path.rglob("*.gguf"))
    split(converted, tmp_path / "parts")
    last_part = max((tmp_path / "parts").iterdir())
    assert measure_tokenizers(last_part, words)[0].tokens == expected
    for model, cause in [("lab/q", "GGUF files: q.gguf"), ("lab/q:r.gguf", "has no r.gguf")]:
        with pytest.raises(InputError, match=cause):
            measure_tokenizers(model, words)


@pytest.mark.real
def test_a_study_carries_the_figures_of_the_default_words(wazn, tiny, tmp_path):
    model, study = tiny("qwen2")[1], ["--nonce", 6, "--real", 0, "--patterns", "fa3ala,maf3uul"]
    wazn("build", "nonce", "--model", model, *study, "-o", tmp_path / "study.h5")
    [printed] = json.loads(wazn("tokens", "--model", model, "--json").stdout)
    with load_bundle(tmp_path / "study.h5") as bundle:
        assert bundle.stated("tokenizer", "alignment") == printed
    assert printed["words"] == printed["segmented_words"] == 1_200


def test_a_damaged_model_is_refused(wazn, tiny, tmp_path):
    converted, words = tiny("qwen2")[1], table(tmp_path, ROWS)
    (cut := tmp_path / "cut.gguf").write_bytes(converted.read_bytes()[:2_000])
    other = shutil.copy(words, tmp_path / "text.gguf")
    twice = {"tokenizer.ggml.tokens": ["a"] * 405}  # llama.cpp aborts on this
    doubled = tiny_models.rewrite(converted, tmp_path / "doubled.gguf", values=twice)
    for model, cause in [(cut, "cut short"), (other, "not a GGUF"), (doubled, "doubled.gguf is")]:
        assert cause in wazn("tokens", "--model", model, "--data", words, status=2).stderr
