"""What admits a model: its graph has a residual stream, and the shortcuts change no state."""

import numpy as np
import pytest

from tests.builder.capturing import capture, item_states, relative_error, worst_error
from tests.gguf_only_models import edited
from tests.torch_oracle import Oracle
from wazn.builder.capture import soundness
from wazn.builder.capture.stream import Node, find_stream
from wazn.packages.bundle import open_bundle
from wazn.packages.errors import InputError


class Graph(list):
    def __call__(self, operation, *operands):
        """Add a node, with a leaf for each operand that is a name, and return its index."""
        for name in (operand for operand in operands if isinstance(operand, str)):
            self.append(Node(name))
        indices = (self.index(Node(o)) if isinstance(o, str) else o for o in operands)
        self.append(Node("ffn_inp-0", operation, tuple(indices)))
        return len(self) - 1


def transformer(wiring, blocks=2):
    graph = Graph()
    state = graph("GET_ROWS", "token_embd.weight", "tokens")
    for block in range(blocks):
        inputs = state
        for part in ("attn", "ffn"):
            read = inputs if wiring == "parallel" else state
            read = read if wiring == "post-norm" else graph("NORM", read)
            added = graph("MUL_MAT", f"blk.{block}.{part}.weight", read)
            if wiring == "mixed" and block == 1:
                state = graph("MUL_MAT", "blk.1.mixer.weight", state)
            state = graph("ADD", added, state)
            if wiring == "post-norm":
                state = graph("MUL", graph("NORM", state), f"blk.{block}.{part}_norm.weight")
    graph("MUL_MAT", "output.weight", graph("MUL", graph("NORM", state), "output_norm.weight"))
    return graph


@pytest.mark.parametrize(
    ("wiring", "block"),
    [
        ("pre-norm", "ADD=attn{0} ADD=mlp{0}"),
        ("post-norm", "ADD NORM MUL=attn{0} ADD NORM MUL=mlp{0}"),
        ("parallel", "ADD ADD=mlp{0}"),
    ],
)
def test_the_sites_are_what_the_sublayers_read_whatever_the_nodes_are_called(wiring, block):
    steps = find_stream(transformer(wiring), 2).steps
    found = [s.operation + ("={}{}".format(*s.site) if s.site else "") for s in steps]
    assert " ".join(found) == f"GET_ROWS=embed0 {block.format(0)} {block.format(1)}"


@pytest.mark.parametrize(
    ("wiring", "blocks", "cause"),
    [("mixed", 2, "not computed from the residual stream"), ("pre-norm", 3, "only 2 of its 3")],
)
def test_a_graph_without_one_stream_through_every_block_is_refused(wiring, blocks, cause):
    with pytest.raises(InputError, match=cause):
        find_stream(transformer(wiring), blocks)


_EXPERTS = {
    "qwen3moe.expert_count": 2,
    "qwen3moe.expert_used_count": 2,
    "qwen3moe.expert_feed_forward_length": 128,
}


def _twin_experts(tensors):
    for name in [name for name in tensors if ".ffn_" in name and "norm" not in name]:
        tensors[name.replace(".weight", "_exps.weight")] = np.stack([tensors.pop(name)] * 2)
    router = np.random.default_rng(0).normal(size=(2, 64)).astype("f4")
    return tensors | {f"blk.{block}.ffn_gate_inp.weight": router for block in range(4)}


@pytest.mark.parametrize(
    ("kind", "architecture", "values", "change"),
    [
        ("llama2", "internlm2", {}, dict),
        (
            "qwen3",
            "qwen3moe",
            _EXPERTS,
            _twin_experts,
        ),
    ],
)
def test_an_architecture_that_wazn_never_names_is_admitted(
    kind, architecture, values, change, tiny, tmp_path
):
    source = tiny(kind)[1]
    other = edited(source, tmp_path / "other.gguf", architecture, values, change=change)
    paths = [capture(tmp_path / model.stem, model) for model in (other, source)]
    for view in ("final/attn", "final/mlp"):
        assert relative_error(*(item_states(path, view) for path in paths)) < 0.003


def test_a_model_that_is_not_run_once_is_refused(tiny, tmp_path):
    diffusion = edited(tiny("qwen2")[1], tmp_path / "other.gguf", "dream")
    with pytest.raises(InputError, match="architecture dream: it is not one stack"):
        capture(tmp_path, diffusion)
    assert not (tmp_path / "x.h5").exists()


def _llama_embed(tiny, folder, values):
    return edited(tiny("llama2")[1], folder / "embed.gguf", "llama-embed", values)


def test_llama_embed_is_bidirectional_though_its_header_is_silent(tiny, tmp_path):
    path = capture(tmp_path, _llama_embed(tiny, tmp_path, {}))
    oracle = Oracle(tiny("llama2")[0])
    oracle.model.config.is_causal = False
    assert worst_error(path, oracle) < 0.005
    with open_bundle(path) as bundle:
        assert bundle.stated("model", "assumed") == {"llama-embed.attention.causal": False}


def test_prefixes_are_not_shared_where_that_would_change_the_states(tiny, tmp_path, monkeypatch):
    """This architecture has no cache, and llama.cpp then gives a token to its first prompt only."""
    model = _llama_embed(tiny, tmp_path, {"llama-embed.attention.causal": True})
    oracle, checked = Oracle(tiny("llama2")[0]), capture(tmp_path / "checked", model)
    assert worst_error(checked, oracle) < 0.005
    with open_bundle(checked) as bundle:
        assert bundle.stated("batching", "shared_prefixes") is False
    monkeypatch.setattr(soundness, "largest_error", lambda *_: 0)
    assert worst_error(capture(tmp_path / "unchecked", model), oracle) > 0.2
