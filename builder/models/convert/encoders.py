"""BERT, RoBERTa, XLM-RoBERTa and ModernBERT."""

from dataclasses import replace

import gguf

from wazn.builder.models.convert.record import (
    GELU,
    Architecture,
    Config,
    HeadLayout,
    Tensor,
    add_sizes,
    add_sliding_window,
)
from wazn.builder.models.convert.rope import add_rope, add_window_rope, rope_settings


def _add_activation(name: str, writer: gguf.GGUFWriter) -> None:
    writer.add_string(f"{writer.arch}.hidden_activation", name)


def _describe_bert(
    config: Config, writer: gguf.GGUFWriter, context: int | None = None
) -> list[Tensor]:
    add_sizes(config, writer, context)
    writer.add_layer_norm_eps(float(config["layer_norm_eps"]))
    writer.add_causal_attention(False)
    writer.add_token_type_count(int(config["type_vocab_size"]))
    if config["hidden_act"] != "gelu":  # capture takes a BERT's GELU to be the exact one
        _add_activation(config["hidden_act"], writer)
    return []


def _first_position(config: Config) -> int:
    """RoBERTa numbers a text's tokens from just past the padding token's id, llama.cpp from 0."""
    return config["pad_token_id"] + 1


def _describe_roberta(config: Config, writer: gguf.GGUFWriter) -> list[Tensor]:
    return _describe_bert(
        config, writer, config["max_position_embeddings"] - _first_position(config)
    )


def _drop_padding_positions(config: Config, tensor: Tensor) -> Tensor:
    if tensor.name != "position_embd.weight":
        return tensor
    first, (positions, width) = _first_position(config), tensor.shape
    return tensor.mapped(lambda values: values[first:], (positions - first, width))


def _describe_modernbert(config: Config, writer: gguf.GGUFWriter) -> list[Tensor]:
    add_sizes(config, writer)
    writer.add_layer_norm_eps(float(config["norm_eps"]))
    writer.add_causal_attention(False)
    _add_activation(config["hidden_activation"], writer)
    period = config["global_attn_every_n_layers"]
    usual = [layer % period != 0 for layer in range(config["num_hidden_layers"])]
    add_sliding_window(config, writer, int(config["local_attention"]), usual)
    local_base = "local_rope_theta" if config["local_rope_theta"] else "global_rope_theta"
    add_window_rope(rope_settings(config, "sliding_attention", local_base), writer)
    rope = rope_settings(config, "full_attention", "global_rope_theta")
    return add_rope(config, rope, writer, scalings=())


BERT = Architecture(
    ("bert",),
    "bert",
    _describe_bert,
    {"hidden_act": GELU, "position_embedding_type": ["absolute"], "is_decoder": [False]},
    defaults={"hidden_act": "gelu", "layer_norm_eps": 1e-12, "type_vocab_size": 2},
    prefix=r"bert\.",
    unused=r"(^|\.)(pooler|cls)\.",
    head=HeadLayout(
        dense="cls.predictions.transform.dense",
        norm="cls.predictions.transform.LayerNorm",
        decoder="cls.predictions.decoder",
        bias="cls.predictions",
        embeddings="embeddings.word_embeddings",
        epsilon_key="layer_norm_eps",
        activation_key="hidden_act",
    ),
)
ROBERTA = replace(
    BERT,
    model_types=("roberta", "xlm-roberta"),
    describe=_describe_roberta,
    defaults={**BERT.defaults, "pad_token_id": 1},
    adjust=_drop_padding_positions,
    prefix=r"roberta\.",
    unused=r"(^|\.)(pooler|lm_head)\.",
    head=HeadLayout(
        dense="lm_head.dense",
        norm="lm_head.layer_norm",
        decoder="lm_head.decoder",
        bias="lm_head",
        embeddings="embeddings.word_embeddings",
        epsilon_key="layer_norm_eps",
        activation_key=None,
    ),
)
MODERNBERT = Architecture(
    ("modernbert",),
    "modern-bert",
    _describe_modernbert,
    {
        "hidden_activation": [*GELU, "silu"],
        "attention_bias": [False],
        "mlp_bias": [False],
        "norm_bias": [False],
    },
    defaults={
        "norm_eps": 1e-5,
        "hidden_activation": "gelu",
        "classifier_activation": "gelu",
        "local_attention": 128,
        "global_attn_every_n_layers": 3,
        "global_rope_theta": 160_000,
        "local_rope_theta": 10_000,
    },
    prefix=r"model\.",
    unused=r"^(head|decoder)\.",
    head=HeadLayout(
        dense="head.dense",
        norm="head.norm",
        decoder="decoder",
        bias="decoder",
        embeddings="embeddings.tok_embeddings",
        epsilon_key="norm_eps",
        activation_key="classifier_activation",
        final_norm="final_norm",
    ),
)
