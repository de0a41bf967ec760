import ctypes
import json

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import synthetic, tiny_models
from tests.torch_oracle import Oracle
from wazn.builder.build import build_bundle
from wazn.builder.capture.model import open_model
from wazn.builder.capture.native import llama
from wazn.builder.capture.trie import pack
from wazn.builder.data.user_data import Reading
from wazn.builder.models import convert_model, find_gguf
from wazn.packages.bundle import Position, open_bundle

REAL = [
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-bert/bert-base-multilingual-cased",
]
TINY = ["qwen2", "qwen3", "llama3.2", "llama2"]
MODELS = [*TINY, *(pytest.param(name, marks=pytest.mark.real) for name in REAL)]
BEFORE, AFTER = "Read the Arabic word: ", " and stop."


def capture(
    folder,
    model,
    words=tiny_models.WORDS,
    prompt=BEFORE + "{surface}" + AFTER,
    positions=tuple(Position),
):
    folder.mkdir(exist_ok=True)
    rows = [{"surface": word, "split": "train"} for word in words]
    data = synthetic.write_jsonl(folder / "words.jsonl", rows)
    return build_bundle(
        "pos",
        folder / "x.h5",
        model=model,
        data=data,
        prompt=prompt,
        positions=positions,
        reading=Reading(fill=False),
    )


def item_states(path, view):
    with h5py.File(path) as file:
        return file["states"][view][()][:, file["items/row"][()]]


def relative_error(ours, theirs):
    return (np.linalg.norm(ours - theirs, axis=-1) / np.linalg.norm(theirs, axis=-1)).max()


@pytest.mark.parametrize("name", MODELS)
def test_ids_spans_and_states_equal_transformers(name, tiny, tmp_path):
    original, ours = tiny(name) if name in TINY else (name, name)
    oracle, worst = Oracle(original), 0
    with h5py.File(capture(tmp_path, ours)) as file:
        offsets = file["tokens/offsets"][()]
        for word, row in zip(tiny_models.WORDS, file["items/row"][()], strict=True):
            ids, span, states = oracle.run(BEFORE + word + AFTER, len(BEFORE), len(BEFORE + word))
            assert file["tokens/ids"][offsets[row] : offsets[row + 1]].tolist() == ids
            assert file["tokens/span"][row].tolist() == span
            assert len(states) == 12
            errors = [relative_error(file["states"][v][:, row], own) for v, own in states.items()]
            worst = max(worst, *errors)
    print(f"worst relative error {worst:.5f}")  # noqa: T201
    assert worst < 0.005


@pytest.mark.real
@pytest.mark.parametrize("name", REAL)
def test_ids_equal_transformers_on_every_word_and_lemma_of_the_pilot(name, pilot_file):
    import transformers

    rows = [json.loads(line) for line in pilot_file.read_text("utf-8").splitlines()]
    texts = sorted({f"Word: {row['surface']}\n{row['lemma']} {row['root']}" for row in rows})
    with open_model(find_gguf(name).path, vocabulary_only=True) as model:
        ours = [list(model.tokenizer.encode(text)) for text in texts]
    assert ours == transformers.AutoTokenizer.from_pretrained(name)(texts)["input_ids"]


def test_rope_scaling_matters_to_the_model_that_tests_it(tiny, tmp_path):
    import shutil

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


def test_another_architecture_that_names_the_tensors_works(tiny, tmp_path):
    source = tiny("llama2")[1]
    other = tiny_models.rewrite(source, tmp_path / "other.gguf", "internlm2")
    states = [item_states(capture(tmp_path / m.stem, m), "final/attn") for m in (other, source)]
    assert relative_error(*states) < 0.003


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
        own = [[batch.tokens[node] for node in path] for path in batch.paths]
        for sequence, path in enumerate(batch.paths):
            assert [n for n, users in enumerate(batch.sequences) if sequence in users] == path
            assert [batch.positions[node] for node in path] == list(range(len(path)))
        prefixes = [tuple(ids[: n + 1]) for ids in own for n in range(len(ids))]
        assert len(batch.tokens) == len(set(prefixes) if share else prefixes)
        spelt += own
    assert spelt == prompts
