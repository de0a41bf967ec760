"""Each architecture that the converter knows gives transformers' states, at every layer."""

import json
import shutil

import h5py
import numpy as np
import pytest
import torch
import transformers

from tests import synthetic, tiny_models
from tests.torch_oracle import Oracle
from wazn.builder.build import build_bundle
from wazn.builder.capture.decoding import Decoder
from wazn.builder.data.user_data import Reading
from wazn.builder.llama.model import open_model
from wazn.builder.models import convert_model, find_gguf
from wazn.packages.bundle import Position
from wazn.packages.errors import InputError

pytestmark = pytest.mark.usefixtures("sound_models")

BEFORE, AFTER = "Read the Arabic word: ", " and stop."
WORDS = tiny_models.WORDS
TOLERANCE = 0.005


def build(folder, model, before=BEFORE):
    rows = [{"surface": word, "split": "train"} for word in WORDS]
    return build_bundle(
        "pos",
        folder / "x.h5",
        model=model,
        data=synthetic.write_jsonl(folder / "words.jsonl", rows),
        prompt=before + "{surface}" + AFTER,
        positions=tuple(Position),
        reading=Reading(fill=False),
    )


def worst_error(bundle, original, before=BEFORE, words=None, **changes):
    """The largest relative error of a state, against transformers with `changes` to its config."""
    oracle, errors = Oracle(original, **changes), []
    with h5py.File(bundle) as file:
        offsets, ids = file["tokens/offsets"][()], file["tokens/ids"][()]
        for word, row in zip(WORDS[:words], file["items/row"][:words], strict=True):
            their_ids, _, states = oracle.run(
                before + word + AFTER, len(before), len(before + word)
            )
            assert ids[offsets[row] : offsets[row + 1]].tolist() == their_ids
            assert len(states) == 12
            for view, theirs in states.items():
                distance = np.linalg.norm(file["states"][view][:, row] - theirs, axis=-1)
                errors.append((distance / np.linalg.norm(theirs, axis=-1)).max())
    print(f"worst relative error {np.max(errors):.5f}")  # noqa: T201
    return np.max(errors)


def made(kind, folder, **changes):
    """A tiny model with other settings than its kind's usual ones, and a bundle of it."""
    original = tiny_models.save(kind, folder / kind, **changes)
    return original, build(folder, convert_model(original, folder / "x.gguf", "f32"))


@pytest.mark.parametrize("kind", ["xlm-roberta", "mmbert", "mistral-nemo"])
def test_states_equal_transformers(kind, tiny, tmp_path):
    original, converted = tiny(kind)
    assert worst_error(build(tmp_path, converted), original) < TOLERANCE


@pytest.mark.parametrize(
    ("kind", "wider"),
    [
        ("gemma2", {"sliding_window": 7}),
        ("gemma3", {"sliding_window": 7}),
        ("modernbert", {"local_attention": 10}),
    ],
)
def test_a_sliding_window_is_right_to_the_token(kind, wider, tiny, tmp_path):
    original, converted = tiny(kind)
    bundle = build(tmp_path, converted)
    assert worst_error(bundle, original) < TOLERANCE
    assert worst_error(bundle, original, words=1, **wider) > 4 * TOLERANCE


def test_gemma_3_inside_a_multimodal_checkpoint_keeps_states_too_large_for_float16(tiny, tmp_path):
    original, converted = tiny("gemma3-vision")
    bundle = build(tmp_path, converted)
    text_model = transformers.AutoModel.from_pretrained(original).language_model
    text_model.save_pretrained(tmp_path / "text")
    transformers.AutoTokenizer.from_pretrained(original).save_pretrained(tmp_path / "text")
    assert worst_error(bundle, tmp_path / "text") < TOLERANCE
    with h5py.File(bundle) as file:
        assert np.abs(file["states/final/mlp"][()]).max() > float(np.finfo(np.float16).max)


def test_mistral_is_right_inside_its_window_and_refuses_a_prompt_beyond_it(tiny, tmp_path):
    original, converted = tiny("mistral")
    with pytest.raises(InputError, match="the limit for this model is 64"):
        build(tmp_path, converted, before=6 * BEFORE)
    assert worst_error(build(tmp_path, converted), original) < TOLERANCE


@pytest.mark.parametrize("cap", [0.5, None])
def test_gemma_2_caps_its_attention_as_its_config_says(cap, tmp_path):
    original, bundle = made("gemma2", tmp_path, attn_logit_softcapping=cap)
    assert worst_error(bundle, original) < TOLERANCE
    assert worst_error(bundle, original, words=1, attn_logit_softcapping=0.1) > 4 * TOLERANCE


@pytest.mark.parametrize(("kind", "layers"), [("gemma2", 46), ("gemma3", 62)])
def test_gemma_with_as_many_layers_as_the_27b_model_scales_its_queries_rightly(
    kind, layers, tmp_path
):
    """llama.cpp tells the 27B models by their depth, and scales their attention differently."""
    changes = {"num_hidden_layers": layers, "layer_types": None, "query_pre_attn_scalar": 128}
    original, bundle = made(kind, tmp_path, **changes)
    assert worst_error(bundle, original, words=4) < TOLERANCE
    assert worst_error(bundle, original, words=1, query_pre_attn_scalar=64) > 4 * TOLERANCE


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("llama2", {"is_causal": False}),
        ("gemma3", {"use_bidirectional_attention": True, "sliding_window": 128}),
    ],
)
def test_a_decoder_that_sees_both_ways_is_converted_so(kind, changes, tiny, tmp_path):
    folder = shutil.copytree(tiny(kind)[0], tmp_path / kind)
    config = json.loads((folder / "config.json").read_text()) | changes
    (folder / "config.json").write_text(json.dumps(config))
    bundle = build(tmp_path, convert_model(folder, tmp_path / "x.gguf"))
    assert worst_error(bundle, folder) < TOLERANCE
    assert worst_error(bundle, tiny(kind)[0], words=1) > 10 * TOLERANCE


@pytest.mark.parametrize("kind", ["gemma2", "gemma3-vision", "mistral"])
def test_logits_equal_transformers(kind, tiny):
    original, converted = tiny(kind)
    reference = transformers.AutoModelForCausalLM.from_pretrained(
        original, attn_implementation="eager"
    )
    with open_model(converted) as model, torch.no_grad():
        ids = model.tokenizer.encode(BEFORE + WORDS[0])
        ((prediction,),) = Decoder(model, len(ids), True).predict([(ids, ids[-1:])])
        expected = reference(torch.tensor([ids])).logits[0, -1].numpy()
    assert np.linalg.norm(prediction.logits - expected) < TOLERANCE * np.linalg.norm(expected)


@pytest.mark.real
def test_real_xlm_roberta_has_transformers_token_ids():
    name = "FacebookAI/xlm-roberta-base"
    words = [*WORDS, *(row["surface"] for row in synthetic.words(100))]
    odd = [
        "ﻛﺘﺐ ﻻ ﷲ",
        "سا\u0654ل",
        "كـــتب",
        " a\u200cb\xa0\u200fكتب \r\n",
        "١٢٣ ۱۲۳",
        "😀\U000e0100𐎀",
    ]
    texts = [*words, " ".join(words[:100]), *odd]
    with open_model(find_gguf(name).path, vocabulary_only=True) as model:
        ours = [list(model.tokenizer.encode(text)) for text in texts]
    assert ours == transformers.AutoTokenizer.from_pretrained(name)(texts)["input_ids"]


@pytest.mark.real
def test_real_modernbert_gives_transformers_states(tmp_path):
    name = "answerdotai/ModernBERT-base"
    assert worst_error(build(tmp_path, name), name) < TOLERANCE
