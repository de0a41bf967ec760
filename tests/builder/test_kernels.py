"""The nodes that NumPy computes, against llama.cpp's own code for them."""

import numpy as np
import pytest

from wazn.builder.capture.batching import Batching
from wazn.builder.capture.soundness import largest_error
from wazn.builder.capture.states import capture
from wazn.builder.llama import kernels
from wazn.builder.llama.model import open_model
from wazn.builder.models import convert_model
from wazn.packages.bundle import Tokens

PROMPTS = [
    Tokens(tuple(ids), (9, 10))
    for ids in np.random.default_rng(0).integers(5, 40, (12, 10)).tolist()
]


def states(model, threads=1):
    return next(capture(model, PROMPTS, ["final"], Batching(256, 16, False), threads))


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(kernels, "_WEIGHT_ROWS", 24)
    monkeypatch.setattr(kernels, "_GELU_VALUES", 1_000)


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize(("kind", "weights"), [("bert", "f16"), ("bert", "f32"), ("qwen3", "f16")])
def test_they_equal_llama_cpps_whatever_the_threads(kind, weights, tiny, tmp_path, monkeypatch):
    with open_model(convert_model(tiny(kind)[0], tmp_path / "m.gguf", weights)) as model:
        ours, threaded = states(model), states(model, 3)
        monkeypatch.setattr(kernels, "_are_plain", lambda *_: False)
        assert 0 < largest_error(ours, states(model)) < 5e-4
    assert largest_error(threaded, ours) == 0


def test_gelu_is_exact_over_the_whole_range():
    from scipy.special import ndtr

    x = np.concatenate([np.linspace(-12, 12, 9_999), [-1e30, -1e4, 1e4, 1e30]]).astype("f4")
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(kernels.gelu(x, np.empty_like(x)), x * ndtr(x), 1e-6, 4e-6)


def test_an_error_in_a_kernel_reaches_the_caller(tiny, monkeypatch):
    def failing(*_):
        raise MemoryError

    monkeypatch.setattr(kernels, "_multiply", failing)
    with open_model(tiny("qwen3")[1]) as model, pytest.raises(MemoryError):
        states(model)
