"""GPT-2, and Llama with the architectures that follow its plan."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import gguf
import numpy as np

from wazn.builder.models.convert.record import (
    GELU,
    Architecture,
    Config,
    Tensor,
    add_sizes,
    head_size,
)
from wazn.builder.models.convert.rope import add_rope, rope_settings
from wazn.builder.models.files import is_bidirectional_decoder


def describe_decoder(
    config: Config,
    writer: gguf.GGUFWriter,
    scalings: Collection[str] = ("linear",),
    context: int | None = None,
) -> list[Tensor]:
    """The hyperparameters of a stack with RMS norms, grouped queries and rotary positions."""
    add_sizes(config, writer, context)
    writer.add_layer_norm_rms_eps(float(config["rms_norm_eps"]))
    writer.add_head_count_kv(
        int(config.get("num_key_value_heads") or config["num_attention_heads"])
    )
    writer.add_key_length(head_size(config))
    writer.add_value_length(head_size(config))
    if is_bidirectional_decoder(config):
        writer.add_causal_attention(False)
    return add_rope(config, rope_settings(config, "full_attention"), writer, scalings)


def _describe_mistral(config: Config, writer: gguf.GGUFWriter) -> list[Tensor]:
    # llama.cpp runs Mistral without its sliding window, which is right for a prompt that fits
    # inside the window. So that is the longest prompt that the GGUF admits.
    return describe_decoder(config, writer, context=config["sliding_window"])


def _interleave_rotated_rows(config: Config, tensor: Tensor) -> Tensor:
    """transformers rotates a head's i-th row with its (i + half)-th; llama.cpp with the next."""
    if not re.search(r"\.attn_[qk]\.", tensor.name):
        return tensor
    rows = np.arange(tensor.shape[0]).reshape(-1, 2, head_size(config) // 2)
    return tensor.mapped(lambda values: values[rows.transpose(0, 2, 1).ravel()])


def _describe_gpt2(config: Config, writer: gguf.GGUFWriter) -> list[Tensor]:
    sizes = {
        "hidden_size": config["n_embd"],
        "num_hidden_layers": config["n_layer"],
        "num_attention_heads": config["n_head"],
        "intermediate_size": config.get("n_inner") or 4 * config["n_embd"],
        "max_position_embeddings": config["n_positions"],
    }
    add_sizes(sizes, writer)
    writer.add_layer_norm_eps(float(config["layer_norm_epsilon"]))
    if is_bidirectional_decoder(config):
        writer.add_causal_attention(False)
    return []


def _transpose_conv1d(_: Config, tensor: Tensor) -> Tensor:
    """GPT-2 stores its blocks' matrices as [input, output]."""
    if tensor.name.startswith("blk.") and len(tensor.shape) == 2:
        return tensor.mapped(np.transpose, tensor.shape[::-1])
    return tensor


# transformers ignores `use_bidirectional_attention` in these, and their makers' own code doesn't,
# so no answer is safe. It does heed `is_causal`.
_SUPPORTED: Config = {
    "hidden_act": ["silu"],
    "use_sliding_window": [False],
    "partial_rotary_factor": [1],
    "use_bidirectional_attention": [False],
}

LLAMA = Architecture(
    ("llama",),
    "llama",
    partial(describe_decoder, scalings=("linear", "llama3")),
    _SUPPORTED,
    adjust=_interleave_rotated_rows,
)
MISTRAL = replace(
    LLAMA, model_types=("mistral",), describe=_describe_mistral, defaults={"sliding_window": 4096}
)
QWEN2 = Architecture(("qwen2",), "qwen2", describe_decoder, _SUPPORTED)
QWEN3 = Architecture(
    ("qwen3",), "qwen3", describe_decoder, {**_SUPPORTED, "attention_bias": [False]}
)
GPT2 = Architecture(
    ("gpt2",),
    "gpt2",
    _describe_gpt2,
    {
        "activation_function": GELU,
        "scale_attn_weights": [True],
        "scale_attn_by_inverse_layer_idx": [False],
        "use_bidirectional_attention": [False],
    },
    defaults={"layer_norm_epsilon": 1e-5},
    adjust=_transpose_conv1d,
    unused=r"\.attn\.(masked_)?bias$",
)
