"""A masked model's predictions at its masks, against transformers'."""

import json
import shutil

import gguf
import numpy as np
import pytest
import torch
import transformers

from tests import tiny_models
from wazn.builder.llama.model import open_model
from wazn.builder.models import convert_model
from wazn.builder.models.untrained import untrained_gguf
from wazn.builder.scoring.checkpoint import find_checkpoint, find_head
from wazn.builder.scoring.clozes import Cloze, score_clozes, word_clozes
from wazn.packages.errors import InputError

MASKED = ["bert", "roberta", "xlm-roberta", "modernbert", "mmbert"]


def largest_error(folder, converted):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    reference = transformers.AutoModelForMaskedLM.from_pretrained(folder).eval()
    head = find_head(folder)
    assert head.mask == tokenizer.mask_token_id
    clozes = []
    for word in tiny_models.WORDS[:6]:
        ids = tokenizer(f"The word: {word} is here.")["input_ids"]
        clozes += word_clozes(ids, 2, 5, head.mask)
    clozes.append(Cloze(clozes[0].ids, 4, 7))  # another mask of the same input
    with torch.no_grad():
        logits = [reference(torch.tensor([c.ids])).logits[0, c.place] for c in clozes]
    expected = [float(row.log_softmax(0)[c.token]) for row, c in zip(logits, clozes, strict=True)]
    assert np.ptp(expected) > 0.5
    with open_model(converted) as model:
        return np.abs(score_clozes(model, head, clozes, threads=1) - expected).max()


@pytest.mark.parametrize("kind", MASKED)
def test_log_probabilities_at_the_masks_equal_transformers(kind, tiny, monkeypatch):
    monkeypatch.setattr("wazn.builder.scoring.head._TOKENS_AT_ONCE", 100)
    assert largest_error(*tiny(kind)) < 0.005


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("bert", {"tie_word_embeddings": False, "hidden_act": "gelu_new"}),
        ("roberta", {"tie_word_embeddings": False, "layer_norm_eps": 0.01}),
        ("modernbert", {"classifier_activation": "silu", "classifier_bias": True}),
        ("modernbert", {"tie_word_embeddings": False, "decoder_bias": False}),
    ],
)
def test_the_head_follows_the_models_settings(kind, changes, tmp_path):
    folder = tiny_models.save(kind, tmp_path / kind, **changes)
    assert largest_error(folder, convert_model(folder, tmp_path / "x.gguf")) < 0.005


def test_logits_differ_as_log_probabilities_do(tiny):
    head = find_head(tiny("bert")[0])
    asked = np.random.default_rng(0).normal(size=(2, 64)), np.array([1, 1]), np.array([9, 30])
    assert np.diff(head.logits(*asked)) == pytest.approx(np.diff(head.log_probabilities(*asked)))


@pytest.mark.parametrize("kind", ["bert", "modernbert"])
def test_an_untrained_head_is_tied_to_the_untrained_embeddings(kind, tiny, tmp_path, monkeypatch):
    for module in ("wazn.builder.models", "wazn.builder.models.untrained"):
        monkeypatch.setattr(f"{module}.user_cache_path", lambda _: tmp_path)
    folder = tiny(kind)[0]
    tensors = gguf.GGUFReader(untrained_gguf(folder, 5).path).tensors
    embeddings = next(tensor.data for tensor in tensors if tensor.name == "token_embd.weight")
    head = find_head(folder, 5)
    assert np.array_equal(head.decoder.weight.astype("f2"), embeddings)
    assert not head.decoder.bias.any()
    assert (head.norm.weight == 1).all()
    assert not np.allclose(head.dense.weight, find_head(folder, 6).dense.weight)


def test_a_model_that_cannot_fill_a_mask_in_is_refused(tiny, tmp_path):
    folder, converted = tiny("bert")
    with pytest.raises(InputError, match="GGUF of an encoder lacks the head"):
        find_head(converted)
    with pytest.raises(InputError, match="qwen2 model has no masked-language head"):
        find_head(tiny("qwen2")[0])
    transformers.AutoModel.from_pretrained(folder).save_pretrained(tmp_path / "bare")
    transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(tmp_path / "bare")
    with pytest.raises(InputError, match="no head that predicts tokens"):
        find_head(tmp_path / "bare")


def test_the_mask_token_may_have_any_name_but_must_exist(tiny, tmp_path):
    folder = shutil.copytree(tiny("bert")[0], tmp_path / "bert")
    vocabulary, settings = folder / "tokenizer.json", folder / "tokenizer_config.json"
    vocabulary.write_text(vocabulary.read_text("utf-8").replace("[MASK]", "[GAP]"), "utf-8")
    with pytest.raises(InputError, match="no mask token"):
        find_head(folder)
    settings.write_text(json.dumps({"mask_token": {"content": "[GAP]"}}))
    assert find_head(folder).mask == 4


def test_settings_that_name_no_mask_token_mean_the_usual_one(tiny, tmp_path):
    """Those of mBERT name none, and its vocabulary has the word None."""
    folder = shutil.copytree(tiny("bert")[0], tmp_path / "bert")
    vocabulary = folder / "tokenizer.json"
    vocabulary.write_text(vocabulary.read_text("utf-8").replace('"Z"', '"None"'), "utf-8")
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    assert find_checkpoint(folder).tokenizer.token_to_id("None") is not None
    assert find_head(folder).mask == 4
