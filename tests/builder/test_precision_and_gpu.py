"""Trading exactness for speed. No test needs a GPU: the CPU stands in for one."""

import ctypes

import numpy as np
import pytest

from tests import gguf_only_models, synthetic
from tests.builder.capturing import item_states, relative_error
from wazn.builder import build
from wazn.builder.capture import soundness
from wazn.builder.llama import devices, model, native
from wazn.builder.models import convert_model
from wazn.packages.bundle import open_bundle


@pytest.fixture
def built(tiny, wazn, tmp_path, monkeypatch):
    """`built(name, *options)` is (the command's result, the bundle)."""
    monkeypatch.setattr("wazn.builder.capture.precision.user_cache_path", tmp_path.joinpath)
    data = synthetic.write_jsonl(tmp_path / "w.jsonl", synthetic.words(20))

    def run(name, *options, gguf=None, status=0):
        command = synthetic.build_command(gguf or tiny("qwen3")[1], data)
        output = tmp_path / f"{name}.h5"
        return wazn(*command, "--threads", 1, *options, "-o", output, status=status), output

    return run


@pytest.mark.parametrize(
    ("kind", "precision", "most"), [("qwen3", "bf16", 0.05), ("bert", "Q8_0", 0.1)]
)
def test_a_lower_precision_is_used_and_recorded(kind, precision, most, built, tiny):
    exact = built("exact", gguf=tiny(kind)[1])[1]
    result, rough = built("rough", "--precision", precision, gguf=tiny(kind)[1])
    assert 5e-4 < relative_error(*(item_states(p, "word-last/mlp") for p in (rough, exact))) < most
    assert precision.upper() in result.stdout
    assert ("no faster" in result.stderr) == (precision == "bf16" and not native.MULTIPLIES_BF16)
    with open_bundle(exact) as first, open_bundle(rough) as second:
        assert "precision" not in first.stated("model")
        assert second.stated("model", "precision") == precision.lower()
        assert second.stated("model", "original_sha256") == first.stated("model", "sha256")
        assert second.stated("model", "name") == first.stated("model", "name")


def test_a_quantised_model_keeps_its_precision(built, tiny, tmp_path):
    gguf = convert_model(tiny("qwen3")[0], tmp_path / "q.gguf", "q8_0")
    assert "of the type Q8_0" in built("a", "--precision", "f16", gguf=gguf, status=2)[0].stderr
    built("b", "--precision", "q8_0", gguf=gguf)
    assert not (tmp_path / "wazn").exists()


def test_without_a_gpu_the_option_is_refused_before_any_download(built, monkeypatch):
    monkeypatch.setattr(devices, "_kind", lambda _: 0)
    result, output = built("x", "--gpu", gguf="nobody/nothing", status=2)
    assert "finds no GPU" in result.stderr
    assert not output.exists()


@pytest.fixture
def pretended_gpu(monkeypatch):
    for module in (build, model):
        monkeypatch.setattr(module, "find_gpus", lambda: "Abacus (Test0)")
    monkeypatch.setattr(build, "try_gpu", lambda _: None)


@pytest.mark.usefixtures("pretended_gpu")
def test_a_gpu_is_checked_and_recorded(built):
    result, output = built("x", "--gpu")
    assert "On Abacus (Test0), the states tried are within" in result.stderr
    assert "Device     Abacus (Test0)" in result.stdout
    with open_bundle(output) as bundle:
        assert bundle.stated("environment", "device") == "Abacus (Test0)"


@pytest.mark.usefixtures("pretended_gpu")
def test_a_gpu_that_computes_other_states_is_refused(built, tiny, tmp_path, monkeypatch):
    def scaled(tensors):
        return tensors | {"blk.2.ffn_down.weight": 3 * tensors["blk.2.ffn_down.weight"]}

    other = gguf_only_models.edited(tiny("qwen3")[1], tmp_path / "other.gguf", change=scaled)
    monkeypatch.setattr(soundness, "open_model", lambda _: model.open_model(other))
    result, output = built("x", "--gpu", status=2)
    assert "off the CPU's, and the limit is 5%" in result.stderr
    assert not output.exists()


def spoil_the_last_site(monkeypatch, when):
    """Python's `max` would pass over a NaN that is not its first value."""

    def spoilt(loaded, prompts, positions, batching, threads, capture=soundness.capture):
        for states in capture(loaded, prompts, positions, batching, threads):
            if when(loaded, batching):
                states[list(states)[-1]][-1, -1, 0] = np.nan
            yield states

    monkeypatch.setattr(soundness, "capture", spoilt)


@pytest.mark.usefixtures("pretended_gpu")
def test_a_gpu_that_gives_nan_in_a_later_site_is_refused(built, monkeypatch):
    spoil_the_last_site(monkeypatch, lambda loaded, _: loaded.gpu)
    result, output = built("x", "--gpu", status=2)
    assert "are NaN or infinite" in result.stderr
    assert not output.exists()


def test_a_shortcut_that_gives_nan_is_not_taken(built, monkeypatch):
    spoil_the_last_site(monkeypatch, lambda _, batching: batching.shared_prefixes)
    assert "NaN or infinite, so it is built more slowly" in built("x")[0].stderr


@pytest.mark.parametrize(
    ("name", "original"),
    [(b"CUDA1#l_out-15#0", b"l_out-15"), (b"l_out-15", None), (b"MTL0#a#0 (view)", None)],
)
def test_a_copy_between_devices_names_its_original(name, original):
    tensor = native.Tensor(name=name)
    assert devices.original_name(ctypes.addressof(tensor)) == original
