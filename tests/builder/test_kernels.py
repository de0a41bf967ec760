"""The nodes that NumPy computes, against llama.cpp's own code for them."""

import numpy as np
import pytest

from wazn.builder.capture.batching import Batching
from wazn.builder.capture.soundness import largest_error
from wazn.builder.capture.states import capture
from wazn.builder.llama import context, kernels
from wazn.builder.llama.model import open_model
from wazn.builder.llama.native import F16, Tensor, tensor_operation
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


def test_where_llama_cpp_adds_in_f16_it_is_left_no_f16_product(tiny, monkeypatch):
    take, left = kernels.Kernels.take, []

    def watched(self, address):
        node, is_product = Tensor.from_address(address), tensor_operation(address) == b"MUL_MAT"
        taken = take(self, address)
        if is_product and not taken and node.operand(0).name.endswith(b".weight"):
            left.append(node.operand(0).type)
        return taken

    def one_token(model):
        return next(capture(model, [Tokens((7,), (0, 1))], ["final"], Batching(1, 1, False), 1))

    monkeypatch.setattr(kernels.Kernels, "take", watched)
    with open_model(tiny("qwen3")[1]) as model:
        monkeypatch.setattr(kernels, "_ADDS_IN_F16", False)
        theirs = one_token(model)
        assert F16 in left
        left.clear()
        monkeypatch.setattr(kernels, "_ADDS_IN_F16", True)
        assert 0 < largest_error(one_token(model), theirs) < 0.01
    assert F16 not in left


def test_the_head_is_not_computed_where_back_ends_split_the_graph(tiny, monkeypatch):
    """There False ends one part only, so here it ends nothing."""
    visit, take, taken = context._Visitor.__call__, kernels.Kernels.take, []

    def in_parts(self, tensor, ask, data):
        return visit(self, tensor, ask, data) or not ask

    def watched(self, address):
        taken.append(Tensor.from_address(address).name)
        return take(self, address)

    with open_model(tiny("qwen3")[1]) as model:
        expected = states(model)
        monkeypatch.setattr(context._Visitor, "__call__", in_parts)
        monkeypatch.setattr(kernels.Kernels, "take", watched)
        assert largest_error(states(model), expected) == 0
    assert any(name.startswith(b"l_out") for name in taken)
    assert b"result_output" not in taken
