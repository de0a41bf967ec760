"""Captured states against transformers'."""

import ctypes
import functools
import json
import re
import shutil

import h5py
import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from tests import gguf_only_models, synthetic
from tests.builder.capturing import capture, item_states, relative_error, worst_error
from tests.torch_oracle import Oracle
from wazn.builder.capture.decoding import Decoder
from wazn.builder.llama.model import open_model
from wazn.builder.llama.native import llama
from wazn.builder.llama.trie import pack
from wazn.builder.models import convert_model, find_gguf
from wazn.packages.bundle import open_bundle
from wazn.packages.errors import InputError

pytestmark = pytest.mark.usefixtures("sound_models")

REAL = [
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-bert/bert-base-multilingual-cased",
]


@pytest.fixture(scope="module")
def gguf_only(tiny, tmp_path_factory):
    """`gguf_only(kind)` is (the oracle of a model that wazn doesn't convert, its GGUF)."""
    return functools.cache(
        lambda kind: gguf_only_models.save(kind, tmp_path_factory.mktemp(kind), *tiny("llama3.2"))
    )


@pytest.mark.real
@pytest.mark.parametrize("name", [*REAL, "FacebookAI/xlm-roberta-base"])
def test_ids_spans_and_states_of_real_models_equal_transformers(name, tmp_path):
    assert worst_error(capture(tmp_path, name), Oracle(name)) < 0.005


@pytest.mark.parametrize("kind", ["qwen2", "qwen3", "llama3.2", "llama2", "gemma2", "gemma3"])
def test_ids_spans_and_states_with_shared_prefixes_equal_transformers(kind, tiny, tmp_path):
    path = capture(tmp_path, tiny(kind)[1])
    assert worst_error(path, Oracle(tiny(kind)[0])) < 0.005
    with open_bundle(path) as bundle:
        assert bundle.stated("batching", "shared_prefixes")


@pytest.mark.parametrize("kind", gguf_only_models.KINDS)
def test_architectures_known_only_as_ggufs_equal_transformers(kind, gguf_only, tmp_path):
    oracle, model = gguf_only(kind)
    path = capture(tmp_path, model)
    assert worst_error(path, oracle) < 0.005
    with open_bundle(path) as bundle:
        assert bundle.block_sites == (("mlp",) if kind == "cohere2" else ("attn", "mlp"))
        assert bundle.stated("batching", "shared_prefixes") == (kind not in ("qwen35", "jamba"))


def test_the_sliding_window_matters_to_the_model_that_tests_it(gguf_only, tmp_path):
    oracle, model = gguf_only("cohere2")
    wide = {"cohere2.attention.sliding_window": 256}
    unlimited = gguf_only_models.edited(model, tmp_path / "wide.gguf", values=wide)
    assert worst_error(capture(tmp_path, unlimited), oracle) > 0.05


def test_a_prompt_beyond_a_window_that_llama_cpp_ignores_is_refused(gguf_only, tmp_path):
    window = {"phi3.attention.sliding_window": 8}
    model = gguf_only_models.edited(gguf_only("phi3")[1], tmp_path / "m.gguf", values=window)
    with pytest.raises(InputError, match="the limit for this model is 8"):
        capture(tmp_path, model)


def test_short_prompts_generate_with_the_positions_of_short_texts(gguf_only, tmp_path):
    plain, prompts = gguf_only("phi3")[1], [(0, 40 + i, 50, 60) for i in range(64)]
    factors = {"short": np.ones(8, "f4"), "long": np.full(8, 30, "f4")}
    scaled = gguf_only_models.edited(
        plain,
        tmp_path / "m.gguf",
        values={"phi3.rope.scaling.original_context_length": 1_024},
        change=lambda tensors: (
            tensors | {f"rope_factors_{k}.weight": v for k, v in factors.items()}
        ),
    )
    texts = []
    for path in (plain, scaled):
        with open_model(path) as model:
            runs = Decoder(model, 4, True, 1, max_tokens=12).predict([(p, ()) for p in prompts])
            texts.append([one.generated for run in runs for one in run])
    assert np.mean([a == b for a, b in zip(*texts, strict=True)]) > 0.8  # near ties may flip


def test_a_hybrid_scores_answers_as_transformers_does(gguf_only):
    path = gguf_only("qwen35")[1]
    pairs = [((0, 40, 50, 60), (70, 80)), ((0, 40, 50, 61), (71,)), ((0,), (72,))]
    with open_model(path) as model:
        runs = Decoder(model, 4, False, longest_answer=2, max_tokens=3).predict(pairs)
        ours = [one.answer_logprob for run in runs for one in run]
    original = transformers.AutoModelForCausalLM.from_pretrained(path.parent)
    for (prompt, answer), logprob in zip(pairs, ours, strict=True):
        with torch.no_grad():
            scores = original(torch.tensor([prompt + answer])).logits[0].log_softmax(-1)
        expected = scores[len(prompt) - 1 :][range(len(answer)), answer].sum().item()
        assert logprob == pytest.approx(expected, abs=0.02)


@pytest.mark.real
@pytest.mark.parametrize("name", REAL)
def test_ids_equal_transformers_on_thousands_of_words_and_lemmas(name, camel):
    entries = sorted(camel.database.lemma_hash.items())[::25]
    words = [(stems[0]["diac"], lemma, stems[0].get("root", "")) for lemma, stems in entries]
    texts = [f"Word: {re.sub('[ً-ْ]', '', form)}\n{lemma} {root}" for form, lemma, root in words]
    with open_model(find_gguf(name).path, vocabulary_only=True) as model:
        ours = [list(model.tokenizer.encode(text)) for text in texts]
    assert len(texts) > 1_400
    assert ours == transformers.AutoTokenizer.from_pretrained(name)(texts)["input_ids"]


def test_rope_scaling_matters_to_the_model_that_tests_it(tiny, tmp_path):
    folder, scaled = tiny("llama3.2")
    plain = shutil.copytree(folder, tmp_path / "plain")
    config = json.loads((plain / "config.json").read_text())
    config["rope_parameters"] = {"rope_type": "default", "rope_theta": 5e5}
    (plain / "config.json").write_text(json.dumps(config))
    unscaled = convert_model(plain, tmp_path / "plain.gguf")
    first, second = (
        item_states(capture(tmp_path / m.stem, m), "final/mlp") for m in (scaled, unscaled)
    )
    assert relative_error(first, second) > 0.05


def test_many_batches_and_a_cut_off_suffix_change_no_state(tiny, tmp_path):
    model, words = tiny("qwen3")[1], [row["surface"] for row in synthetic.words(200)]
    many = item_states(
        capture(tmp_path / "a", model, words, positions=["word-mean"]), "word-mean/attn"
    )
    few = item_states(capture(tmp_path / "b", model, words[::100]), "word-mean/attn")
    assert len(words) > 600
    assert relative_error(many[:, ::100], few) < 0.003


def test_a_repeated_prompt_is_stored_once_and_builds_repeat_exactly(tiny, tmp_path):
    paths = [capture(tmp_path / n, tiny("qwen2")[1], ["كتب", "قلم", "كتب"]) for n in "ab"]
    with open_bundle(paths[0], verify=True) as first, open_bundle(paths[1]) as second:
        assert (first.row_count, first.rows[0]) == (2, first.rows[2])
        assert first.digest == second.digest
        assert str(tmp_path.parent) not in json.dumps(first.provenance)


def test_special_tokens_in_users_text_stay_text_and_bos_comes_once(tiny, tmp_path):
    with h5py.File(
        capture(tmp_path, tiny("llama3.2")[1], ["كتب"], "<|begin_of_text|>{surface}")
    ) as file:
        assert file["tokens/ids"][()].tolist().count(0) == 1
        assert file["tokens/ids"][0] == 0


@pytest.mark.parametrize(("kind", "most"), [("Q8_0", 0.1), ("Q4_0", 0.7), ("Q5_1", 0.4)])
def test_quantised_models_are_captured_and_recorded(kind, most, tiny, tmp_path):
    source, target = tiny("qwen3")[1], tmp_path / "q.gguf"
    params = llama.llama_model_quantize_default_params()
    params.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{kind}")
    assert llama.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(params)) == 0
    rough, fine = capture(tmp_path / "a", target), capture(tmp_path / "b", source)
    assert 0.001 < relative_error(*(item_states(p, "final/mlp") for p in (rough, fine))) < most
    with open_bundle(rough) as bundle:
        assert bundle.stated("model", "quantisation") == kind


@pytest.mark.parametrize(("weights", "most"), [("f32", 0.005), ("bf16", 0.05), ("q8_0", 0.1)])
def test_conversion_to_other_weight_types(weights, most, tiny, wazn, tmp_path):
    folder, half = tiny("qwen2")
    wazn("convert", folder, "-o", tmp_path / "x.gguf", "--type", weights)
    states = [
        item_states(capture(tmp_path / m.stem, m), "final/mlp") for m in (tmp_path / "x.gguf", half)
    ]
    assert 0 < relative_error(*states) < most


@given(
    st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), min_size=1, max_size=30),
    st.integers(6, 20),
    st.booleans(),
)
def test_the_trie_spells_every_prompt_and_stores_each_prefix_once(prompts, capacity, share):
    prompts, spelt = sorted(prompts), []
    for batch in pack(prompts, capacity, share, most=5):
        assert len(batch.tokens) <= capacity
        assert len(batch.paths) <= 5
        texts = [[batch.tokens[node] for node in path] for path in batch.paths]
        for sequence, path in enumerate(batch.paths):
            assert [n for n, users in enumerate(batch.sequences) if sequence in users] == path
            assert [batch.positions[node] for node in path] == list(range(len(path)))
        prefixes = [tuple(ids[: n + 1]) for ids in texts for n in range(len(ids))]
        assert len(batch.tokens) == len(set(prefixes) if share else prefixes)
        spelt += texts
    assert spelt == prompts
