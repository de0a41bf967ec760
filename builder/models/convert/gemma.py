"""Gemma 2, and the text model of Gemma 3."""

import math
from functools import partial

import gguf

from wazn.builder.models.convert.decoders import describe_decoder
from wazn.builder.models.convert.record import (
    Architecture,
    Config,
    Tensor,
    add_sliding_window,
    head_size,
)
from wazn.builder.models.convert.rope import add_window_rope, rope_settings
from wazn.builder.models.files import is_bidirectional_decoder

_NO_CAP = 1e9
"""llama.cpp always caps Gemma 2's logits, as cap · tanh(x / cap). This cap changes none."""


def _describe_windowed(config: Config, writer: gguf.GGUFWriter, period: int) -> list[Tensor]:
    """All layers have a sliding window, but for the last in each `period`."""
    window = int(config["sliding_window"])
    # llama.cpp's window for Gemma looks back only. One that looks both ways reaches at least half
    # its width in each direction, so it hides nothing in a prompt of this length.
    context = window // 2 + 1 if is_bidirectional_decoder(config) else None
    tensors = describe_decoder(config, writer, context=context)
    usual = [(layer + 1) % period != 0 for layer in range(config["num_hidden_layers"])]
    add_sliding_window(config, writer, window, usual)
    return tensors


def _describe_gemma2(config: Config, writer: gguf.GGUFWriter) -> list[Tensor]:
    tensors = _describe_windowed(config, writer, period=2)
    writer.add_attn_logit_softcapping(float(config["attn_logit_softcapping"] or _NO_CAP))
    writer.add_final_logit_softcapping(float(config["final_logit_softcapping"] or _NO_CAP))
    return tensors


def _describe_gemma3(config: Config, writer: gguf.GGUFWriter) -> list[Tensor]:
    tensors = _describe_windowed(config, writer, config["sliding_window_pattern"])
    # An older config's `rope_scaling` is for the layers without a window alone.
    unscaled = {**config, "rope_scaling": None}
    add_window_rope(rope_settings(unscaled, "sliding_attention", "rope_local_base_freq"), writer)
    writer.add_final_logit_softcapping(float(config["final_logit_softcapping"] or 0))
    return tensors


def _adjust(config: Config, tensor: Tensor, queries: str, layers_of_27b: int) -> Tensor:
    """`queries` names the last tensor that the queries are proportional to."""
    if tensor.name.endswith("norm.weight"):
        tensor = tensor.mapped(lambda weights: weights + 1)  # Gemma's norms store weight - 1
    if tensor.name.endswith(queries):
        # llama.cpp doesn't read query_pre_attn_scalar. It guesses it from the number of layers,
        # so the queries make up for a wrong guess.
        guess = head_size(config)
        if config["num_hidden_layers"] == layers_of_27b:
            guess = config["hidden_size"] // config["num_attention_heads"]
        correction = math.sqrt(guess / config["query_pre_attn_scalar"])
        tensor = tensor.mapped(lambda weights: weights * correction)
    return tensor


_SUPPORTED: Config = {"hidden_activation": ["gelu_pytorch_tanh"], "attention_bias": [False]}
_DEFAULTS = {
    "hidden_size": 2304,
    "intermediate_size": 9216,
    "num_hidden_layers": 26,
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "head_dim": 256,
    "query_pre_attn_scalar": 256,
    "sliding_window": 4096,
    "rms_norm_eps": 1e-6,
    "tie_word_embeddings": True,
    "bos_token_id": 2,
    "eos_token_id": 1,
}

GEMMA2 = Architecture(
    ("gemma2",),
    "gemma2",
    _describe_gemma2,
    {**_SUPPORTED, "tie_word_embeddings": [True], "use_bidirectional_attention": [False]},
    defaults={
        **_DEFAULTS,
        "vocab_size": 256_000,
        "max_position_embeddings": 8192,
        "attn_logit_softcapping": 50,
        "final_logit_softcapping": 30,
    },
    adjust=partial(_adjust, queries=".attn_q.weight", layers_of_27b=46),
)
GEMMA3 = Architecture(
    ("gemma3", "gemma3_text"),
    "gemma3",
    _describe_gemma3,
    {**_SUPPORTED, "attn_logit_softcapping": []},
    defaults={
        **_DEFAULTS,
        "vocab_size": 262_208,
        "max_position_embeddings": 131_072,
        "sliding_window_pattern": 6,
        "rope_theta": 1e6,
        "rope_local_base_freq": 1e4,
        "final_logit_softcapping": None,
    },
    adjust=partial(_adjust, queries=".attn_q_norm.weight", layers_of_27b=62),
    prefix=r"(model\.)?language_model\.",
    unused=r"(^|\.)(vision_tower|multi_modal_projector)\.",
)
