"""What llama.cpp needs to know of each architecture: hyperparameters and tensor layouts."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from wazn.builder.models.convert.checkpoint import Checkpoint
from wazn.packages.errors import InputError

# llama.cpp computes only these variants, and would run any other without a word, wrongly.
_DECODER: dict[str, list[Any]] = {
    "hidden_act": ["silu"],
    "use_sliding_window": [False],
    "partial_rotary_factor": [1],
}
_GELU = ["gelu", "gelu_new", "gelu_pytorch_tanh"]
_SUPPORTED: dict[str, dict[str, list[Any]]] = {
    "llama": _DECODER,
    "qwen2": _DECODER,
    "qwen3": {**_DECODER, "attention_bias": [False]},
    "gpt2": {
        "activation_function": _GELU,
        "scale_attn_weights": [True],
        "scale_attn_by_inverse_layer_idx": [False],
    },
    "bert": {"hidden_act": _GELU, "position_embedding_type": ["absolute"], "is_decoder": [False]},
}
_NOT_NEEDED = re.compile(
    r"(^|\.)(pooler|cls|classifier|qa_outputs|score)\.|position_ids$|inv_freq$"
    r"|\.attn\.(masked_)?bias$"
)
_GPT2_CONV1D = re.compile(r"\.c_(attn|proj|fc)\.weight$")


@dataclass(frozen=True)
class Tensor:
    """A tensor as the GGUF will hold it."""

    name: str
    shape: tuple[int, ...]
    load: Callable[[], NDArray[np.floating]]


def describe_model(checkpoint: Checkpoint, writer: gguf.GGUFWriter) -> list[Tensor]:
    """Add the hyperparameters to `writer`, and list the tensors."""
    config, architecture = checkpoint.config, checkpoint.architecture
    for key, allowed in {"quantization_config": [], **_SUPPORTED[architecture]}.items():
        if config.get(key) is not None and config[key] not in allowed:
            raise InputError(f"Can't convert {checkpoint.name}: {key} is {config[key]!r}.")
    if architecture == "gpt2":
        width, layers, heads = config["n_embd"], config["n_layer"], config["n_head"]
        inner, context = config.get("n_inner") or 4 * width, config["n_positions"]
    else:
        width, layers = config["hidden_size"], config["num_hidden_layers"]
        heads, inner = config["num_attention_heads"], config["intermediate_size"]
        context = config["max_position_embeddings"]
    writer.add_embedding_length(width)
    writer.add_block_count(layers)
    writer.add_head_count(heads)
    writer.add_feed_forward_length(inner)
    writer.add_context_length(context)
    head_size = config.get("head_dim") or width // heads
    tensors = _renamed(checkpoint, layers, head_size)
    if architecture == "gpt2":
        writer.add_layer_norm_eps(config.get("layer_norm_epsilon", 1e-5))
    elif architecture == "bert":
        writer.add_layer_norm_eps(config.get("layer_norm_eps", 1e-12))
        writer.add_causal_attention(False)
        writer.add_token_type_count(config.get("type_vocab_size", 2))
    else:
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
        writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
        writer.add_key_length(head_size)
        writer.add_value_length(head_size)
        tensors += _rope(checkpoint, writer, head_size)
    return tensors


def _renamed(checkpoint: Checkpoint, layers: int, head_size: int) -> list[Tensor]:
    architecture = checkpoint.architecture
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[architecture.upper()], layers)
    tensors = []
    for key, shape in sorted(checkpoint.shapes.items()):
        if _NOT_NEEDED.search(key):
            continue
        plain = key.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias")
        found = (names.get_name(p + plain, (".weight", ".bias")) for p in ("", "model."))
        name = next(filter(None, found), None)
        if name is None:
            raise InputError(f"Can't convert {checkpoint.name}: {key} is no {architecture} tensor.")
        if name == "output.weight" and checkpoint.config.get("tie_word_embeddings"):
            continue  # llama.cpp then reuses the embeddings
        load: Callable[[], NDArray[np.floating]] = partial(checkpoint.tensor, key)
        if architecture == "gpt2" and _GPT2_CONV1D.search(key):
            shape, load = shape[::-1], partial(_transposed, load)
        elif architecture == "llama" and re.search(r"\.attn_[qk]\.", name):
            load = partial(_interleaved, load, head_size)
        tensors.append(Tensor(name, shape, load))
    return tensors


def _transposed(load: Callable[[], NDArray[np.floating]]) -> NDArray[np.floating]:
    return load().T


def _interleaved(load: Callable[[], NDArray[np.floating]], head_size: int) -> NDArray[np.floating]:
    """transformers rotates a head's i-th row with its (i + half)-th; llama.cpp with the next."""
    values = load()
    rows = np.arange(len(values)).reshape(-1, 2, head_size // 2)
    return values[rows.transpose(0, 2, 1).ravel()]


def _rope(checkpoint: Checkpoint, writer: gguf.GGUFWriter, head_size: int) -> list[Tensor]:
    config = checkpoint.config
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    base = rope.get("rope_theta") or config.get("rope_theta", 10_000.0)
    kind = rope.get("rope_type") or rope.get("type", "default")
    writer.add_rope_freq_base(base)
    writer.add_rope_dimension_count(head_size)
    if kind == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(rope["factor"])
    elif kind == "llama3" and checkpoint.architecture == "llama":
        # Slow rotations are stretched by `factor`, fast ones kept, and those between blended.
        frequencies = base ** (-np.arange(0, head_size, 2) / head_size)
        turns = rope["original_max_position_embeddings"] * frequencies / (2 * np.pi)
        kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
        divisors = 1 / (kept + (1 - kept) / rope["factor"])
        return [Tensor("rope_freqs.weight", divisors.shape, lambda: divisors)]
    elif kind != "default":
        raise InputError(f"Can't convert {checkpoint.name}: its rope scaling is {kind!r}.")
    return []
