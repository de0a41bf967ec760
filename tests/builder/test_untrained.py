"""The untrained control, against the models that transformers initialises."""

import json
import shutil
import tracemalloc

import gguf
import numpy as np
import pytest
import torch
import transformers
from scipy import stats

from tests import synthetic, tiny_models
from tests.builder.test_hub import split
from wazn.audit.claims.matching import is_model
from wazn.audit.claims.schema import Model
from wazn.audit.run import run_audit
from wazn.audit.settings import Settings
from wazn.builder.build import build_bundle
from wazn.builder.capture.trial import try_model
from wazn.builder.data.user_data import Reading
from wazn.builder.models import convert_model
from wazn.builder.models.header import TensorInfo
from wazn.builder.models.initialisation import Initialisation
from wazn.builder.models.untrained import untrained_gguf
from wazn.packages.bundle import load_bundle
from wazn.packages.errors import InputError
from wazn.reports.outline import outline_of

pytestmark = pytest.mark.usefixtures("sound_models")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    for module in ("wazn.builder.models", "wazn.builder.models.untrained"):
        monkeypatch.setattr(f"{module}.user_cache_path", lambda _: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def words(tmp_path):
    (path := tmp_path / "words.jsonl").write_text("\n".join(map(json.dumps, synthetic.words(30))))
    return path


def weights(path):
    tensors = gguf.GGUFReader(path).tensors
    return {t.name: gguf.dequantize(t.data, t.tensor_type).astype("f4") for t in tensors}


def save_fresh(kind, tiny, folder):
    """A model that transformers has just initialised, with a tiny model's shape and tokenizer."""
    source = tiny("qwen2" if kind == "gpt2" else kind)[0]
    config = transformers.AutoConfig.from_pretrained(source)
    if kind == "gpt2":
        sizes = {"n_embd": 64, "n_layer": 4, "n_head": 4, "vocab_size": config.vocab_size}
        config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)
    task = (
        transformers.AutoModelForMaskedLM if "bert" in kind else transformers.AutoModelForCausalLM
    )
    torch.manual_seed(0)
    task.from_config(config, dtype=torch.float32).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(source).save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    "kind", ["gpt2", "llama3.2", "qwen2", "qwen3", "gemma2", "gemma3", "xlm-roberta", "modernbert"]
)
def test_each_tensor_is_distributed_as_in_a_fresh_model_of_transformers(kind, tiny, tmp_path):
    fresh = save_fresh(kind, tiny, tmp_path / "fresh")
    expected = weights(convert_model(fresh, tmp_path / "fresh.gguf"))
    found = weights(untrained_gguf(fresh if kind == "gpt2" else tiny(kind)[0], seed=1).path)
    assert found.keys() == expected.keys()
    for name, values in found.items():
        assert values.shape == expected[name].shape
        if values.ndim == 1:  # norms, biases and Llama 3's rope factors
            np.testing.assert_allclose(values, expected[name], rtol=1e-6, err_msg=name)
        else:
            assert stats.ks_2samp(values.ravel(), expected[name].ravel()).pvalue > 1e-5, name
            assert values.std() == pytest.approx(
                expected[name].std(), rel=0.1 + 2 / values.size**0.5
            )
    if kind == "modernbert":  # whose draws stop at two standard deviations
        assert np.abs(found["token_embd.weight"]).max() == pytest.approx(0.16, rel=0.01)


def test_the_states_follow_the_seed_and_are_not_the_trained_ones(tiny, words, cache, tmp_path):
    def build(name, **options):
        shutil.rmtree(cache, ignore_errors=True)
        given = {"model": tiny("llama2")[1], "data": words, "reading": Reading(fill=False)}
        with load_bundle(build_bundle("pos", tmp_path / name, **given, **options)) as bundle:
            return bundle.states(3), bundle.items["split"], bundle.stated("model", "untrained")

    trained, first = build("trained.h5"), build("first.h5", untrained=True)
    again, other = (build(f"{seed}.h5", untrained=True, weights_seed=seed) for seed in (17, -3))
    np.testing.assert_array_equal(first[0], again[0])
    for different in (trained, other):
        assert abs(np.corrcoef(first[0].ravel(), different[0].ravel())[0, 1]) < 0.5
        assert different[1] == first[1]
    assert (trained[2], first[2]) == (False, True)


def test_the_bundle_says_so_and_is_not_taken_for_the_trained_model(wazn, tiny, words, tmp_path):
    arguments = ["build", "pos", "--model", tiny("bert")[1], "--data", words, "--no-fill"]
    arguments += ["--shard", "1/1", "--seed", 5, "-o", tmp_path / "shards"]
    wazn(*arguments)
    wazn(*arguments, "--untrained")
    wazn("merge", tmp_path / "shards", "-o", tmp_path / "bundles")
    trained, untrained = (tmp_path / "bundles" / name for name in ("bert.h5", "bert-untrained.h5"))
    assert "untrained: random, from the seed 5" in wazn("info", untrained).stdout
    assert "untrained" not in wazn("info", trained).stdout
    with load_bundle(trained) as real, load_bundle(untrained) as control:
        assert control.stated("model", "seed") == 5
        for bundle in (real, control):  # not even by its own name or digest
            name, sha256 = (bundle.stated("model", key) for key in ("name", "sha256"))
            for claimed in (Model(name=name), Model(name="x", sha256=sha256)):
                assert is_model(real, claimed) == (bundle is real)
                assert not is_model(control, claimed)
    report = run_audit([trained, untrained], settings=Settings(k=1, c=1, draws=99))
    assert repr(report).startswith(
        "<wazn report: Part of speech in bert.gguf and untrained bert.gguf\n"
    )
    assert "bert.gguf (4 layers, with random weights)" in outline_of(report).opening[0]
    assert "add --untrained" in wazn(*arguments, "--weights-seed", 1, status=2).stderr


def test_any_quantisation_and_any_parts_give_the_same_draws(tiny, tmp_path):
    from wazn.builder.llama.native import llama

    source = convert_model(
        tiny_models.save("llama3.2", tmp_path / "wide", hidden_size=256, num_hidden_layers=1),
        tmp_path / "f16.gguf",
    )
    options = llama.llama_model_quantize_default_params()
    options.ftype, options.nthread = llama.LLAMA_FTYPE_MOSTLY_Q4_K_M, 1
    assert llama.llama_model_quantize(bytes(source), bytes(tmp_path / "q4.gguf"), options) == 0
    assert "Q4_K" in {t.tensor_type.name for t in gguf.GGUFReader(tmp_path / "q4.gguf").tensors}
    split(source, tmp_path / "parts", 5)
    expected = weights(untrained_gguf(source, 1).path)
    assert expected["blk.0.attn_q.weight"].std() == pytest.approx(0.02, rel=0.02)
    for model in (tmp_path / "q4.gguf", min((tmp_path / "parts").iterdir())):
        try_model(path := untrained_gguf(model, 1).path)
        found = weights(path)
        for name, values in expected.items():
            np.testing.assert_allclose(found[name], values, atol=6e-4)
    np.testing.assert_array_equal(found["rope_freqs.weight"], weights(source)["rope_freqs.weight"])


def test_a_large_tensor_is_drawn_in_bounded_memory():
    tensor = TensorInfo("token_embd.weight", (40_000, 1_000), 0, 0)
    start = Initialisation(1, 0.02, 1, np.inf, {tensor.name: 1})
    tracemalloc.start()
    firsts = [(len(rows), rows[0, 0]) for rows in start.rows(tensor)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(count for count, _ in firsts) == 40_000
    assert len(set(firsts)) == len(firsts)
    assert peak < 80e6  # of the tensor's 160 MB


def test_a_model_that_cannot_be_initialised_rightly_is_refused(tiny, tmp_path):
    content = tiny("llama2")[1].read_bytes()
    (recurrent := tmp_path / "a.gguf").write_bytes(content.replace(b"0.ffn_up.", b"0.ssm_in."))
    (cut := tmp_path / "b.gguf").write_bytes(content[:-100])
    for model, cause in [(recurrent, "blk.0.ssm_in.weight"), (cut, "cut short")]:
        with pytest.raises(InputError, match=cause):
            untrained_gguf(model, 1)
