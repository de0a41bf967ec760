"""What the model is given: the first position, the normaliser, the spelling and the chat frame."""

import gguf
import numpy as np
import pytest

from tests import tiny_models
from tests.builder.capturing import capture, worst_error
from tests.gguf_only_models import edited
from tests.torch_oracle import Oracle
from wazn.builder.build import build_bundle
from wazn.builder.data.prompts import Prompt
from wazn.builder.llama.assumptions import LOWERCASE, STRIP_ACCENTS, missing_settings
from wazn.builder.llama.model import open_model
from wazn.packages.bundle import load_bundle
from wazn.packages.errors import InputError

pytestmark = pytest.mark.usefixtures("sound_models")


@pytest.fixture(scope="module")
def uncased(tiny, tmp_path_factory):
    """A BERT that drops vowels and hamza by design, as MARBERT does."""
    target = tmp_path_factory.mktemp("uncased") / "uncased.gguf"
    return edited(tiny("bert")[1], target, values={LOWERCASE: True, STRIP_ACCENTS: True})


@pytest.mark.real
def test_gpt2s_first_word_is_kept_out_of_the_attention_sink(tmp_path):
    norms = {}
    for bos in (False, None):
        words = ["ل", "من", "مدرسة", "استعمالات"]
        path = capture(tmp_path / str(bos), "openai-community/gpt2", words, "{surface}", bos=bos)
        with load_bundle(path) as bundle:
            norms[bos] = np.linalg.norm(bundle.states(5, "word-mean"), axis=1)
    assert norms[False].max() > 2_000
    assert norms[None].max() < 150


@pytest.mark.parametrize(
    ("kind", "prompt", "bos", "added"),
    [
        ("qwen2", "{surface}", None, True),
        ("qwen2", "{surface}", False, False),
        ("qwen2", "word: {surface}", None, False),
        ("qwen2", "word: {surface}", True, True),
        ("llama3.2", "{surface}", True, False),
    ],
)
def test_a_bos_is_added_once_where_it_is_needed_or_asked_for(
    kind, prompt, bos, added, tiny, tmp_path
):
    oracle = Oracle(tiny(kind)[0])
    path = capture(tmp_path, tiny(kind)[1], tiny_models.WORDS[:5], prompt, bos=bos)
    before = [oracle.tokenizer.eos_token_id] * added  # this tokenizer has no BOS of its own
    assert worst_error(path, oracle, before) < 0.005
    with load_bundle(path) as bundle:
        assert bundle.stated("tokenizer", "bos_added") is added
        assert bundle.stated("tokenizer", "opening_tokens") == (before if kind == "qwen2" else [0])


def test_a_model_with_no_token_to_put_first_is_refused(tiny, tmp_path):
    model = edited(tiny("qwen2")[1], tmp_path / "m.gguf", without="[be]os_token_id")
    with pytest.raises(InputError, match="names no token that starts or ends a text"):
        capture(tmp_path, model, prompt="{surface}")


def test_a_cased_berts_older_gguf_keeps_case_vowels_and_hamza(tiny, tmp_path):
    older = edited(tiny("bert")[1], tmp_path / "older.gguf", without="normalizer")
    path = capture(tmp_path, older)
    assert worst_error(path, Oracle(tiny("bert")[0])) < 0.005
    with load_bundle(path) as bundle:
        assert bundle.stated("model", "assumed") == {LOWERCASE: False, STRIP_ACCENTS: False}


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        (["[CLS]", "the", "سال"], (True, True)),
        (["[CLS]", "the", "سأل"], (True, False)),
        (["The", "سال"], (False, False)),
        (["The", "سأل", *["the"] * 5_000], (True, True)),
    ],
)
def test_the_normaliser_is_read_off_the_vocabulary(pieces, expected):
    settings = missing_settings(lambda key: "bert" * (key == "tokenizer.ggml.model"), pieces)
    assert (settings[LOWERCASE], settings[STRIP_ACCENTS]) == expected


@pytest.mark.parametrize("position", ["word-last", "final"])
def test_misspelt_words_are_counted_and_stored(position, uncased, tmp_path, caplog):
    words = {"كتاب": "NOUN", "سأل": "VERB", "كَتَبَ": "VERB", "پاب": "NOUN"}
    with load_bundle(capture(tmp_path, uncased, words, positions=[position])) as bundle:
        assert bundle.items["misspelt_as"] == ["", "سال", "كتب", "[UNK]"]
        assert bundle.stated("tokenizer", "misspelt_words") == 3
    assert "don't spell 3 of the 4 words: it reads سأل as سال" in caplog.text


@pytest.mark.parametrize("kind", ["qwen2", "llama2", "bert", "xlm-roberta"])
def test_a_faithful_tokenizer_misspells_nothing(kind, tiny, tmp_path):
    with load_bundle(capture(tmp_path, tiny(kind)[1], prompt="is{surface} here")) as bundle:
        assert set(bundle.items["misspelt_as"]) == {""}


def test_a_tokenizer_that_merges_the_classes_is_refused(uncased, tiny, tmp_path):
    words = {"كَتَبَ": "VERB", "كُتُبٌ": "NOUN", "كتاب": "NOUN"}
    with pytest.raises(InputError, match=r"differ in pos then look the same.* get 1 of them wrong"):
        capture(tmp_path, uncased, words)
    assert capture(tmp_path, tiny("bert")[1], words).exists()


@pytest.mark.real
def test_a_vocalised_study_is_refused_on_a_model_that_drops_vowels(uncased, tmp_path):
    study = {"nonce": 5, "real": 0, "patterns": "fa3ala,maf3ūl"}
    with pytest.raises(InputError, match="would not be of vocalised words"):
        build_bundle("nonce", tmp_path / "x.h5", model=uncased, study=study)


def test_a_model_of_segmented_text_is_refused_plain_words(tiny, tmp_path):
    fields = gguf.GGUFReader(tiny("bert")[1]).fields
    tokens = fields["tokenizer.ggml.tokens"].contents()
    tokens[-5:] = ["▁ال+", "▁و+", "▁ب+", "▁+ة", "▁+ات"]
    model = edited(tiny("bert")[1], tmp_path / "m.gguf", values={"tokenizer.ggml.tokens": tokens})
    with pytest.raises(InputError, match=r"Farasa had segmented.* Use AraBERT v02"):
        capture(tmp_path, model)


def test_todays_date_stays_out_of_a_chat_prompt(tiny, tmp_path):
    template = "Today is {{ strftime_now('%Y-%m-%d') }}. {{ messages[0].content }}"
    path = edited(
        tiny("qwen2")[1], tmp_path / "m.gguf", values={"tokenizer.chat_template": template}
    )
    with open_model(path, vocabulary_only=True) as model:
        ids = model.tokenizer.locate(Prompt("word", chat=True)).ids
        assert model.tokenizer.spell(ids) == b"Today is 2025-01-01. word"
