"""Small random-weight models of the architectures that wazn captures, but doesn't convert.

Each GGUF is laid out as llama.cpp's own converter would write it, and borrows another's tokenizer.
"""

import re

import gguf
import numpy as np
import torch
import transformers

from tests.torch_oracle import Oracle

WIDTH, HEADS, LAYERS, INNER, EPSILON = 64, 4, 4, 256, 1e-5
WINDOW = 6
"""Shorter than the tests' prompts."""

_CONFIG = {
    "hidden_size": WIDTH,
    "intermediate_size": INNER,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "max_position_embeddings": 256,
    "initializer_range": 0.08,
    "rms_norm_eps": EPSILON,
    "pad_token_id": None,
    "bos_token_id": 0,
    "eos_token_id": 1,
}
_HEADER = {
    "embedding_length": WIDTH,
    "feed_forward_length": INNER,
    "block_count": LAYERS,
    "attention.head_count": HEADS,
    "context_length": 256,
    "attention.layer_norm_epsilon": EPSILON,
    "attention.layer_norm_rms_epsilon": EPSILON,
}
_TWO_KEYS = {"num_key_value_heads": 2}, {"attention.head_count_kv": 2}


def _bloom(name, values):
    """Each head's query, key and value lie together; llama.cpp wants all queries first."""
    if "query_key_value" in name:
        return values.reshape(HEADS, 3, -1).swapaxes(0, 1).reshape(values.shape)
    return values


def _state_space(name, values):
    if name.endswith("A_log"):
        return -np.exp(values)
    return values.squeeze(1) if name.endswith("conv1d.weight") else values


def _qwen35(name, values):
    adds_one = name.endswith("norm.weight") and "linear_attn" not in name
    return values + 1 if adds_one else _state_space(name, values)


KINDS = {
    "phi3": ("phi3", *_TWO_KEYS, None),
    "cohere2": (
        "cohere2",
        {**_TWO_KEYS[0], "sliding_window": WINDOW},
        {**_TWO_KEYS[1], "attention.sliding_window": WINDOW, "logit_scale": 0.0625},
        None,
    ),
    "bloom": ("bloom", {}, {}, _bloom),
    "jais": ("bloom", {}, {"attention.max_alibi_bias": 8.0}, _bloom),
    "jais2": ("jais2", {"tie_word_embeddings": False}, {}, None),
    "qwen35": (
        "qwen3_5_text",
        {
            **_TWO_KEYS[0],
            "head_dim": 32,
            **dict.fromkeys(("linear_key_head_dim", "linear_value_head_dim"), 16),
            **dict.fromkeys(("linear_num_key_heads", "linear_num_value_heads"), 2),
            "rope_parameters": {"partial_rotary_factor": 0.25, "mrope_section": [2, 1, 1]},
        },
        {
            **_TWO_KEYS[1],
            **dict.fromkeys(("attention.key_length", "attention.value_length"), 32),
            **{"ssm.conv_kernel": 4, "ssm.state_size": 16, "ssm.inner_size": 32},
            **{"ssm.group_count": 2, "ssm.time_step_rank": 2},
            **{"rope.dimension_count": 8, "rope.dimension_sections": [2, 1, 1, 0]},
        },
        _qwen35,
    ),
    "jamba": (
        "jamba",
        {
            **{"num_key_value_heads": 2, "attn_layer_period": 2, "attn_layer_offset": 1},
            **{"num_experts": 1, "num_experts_per_tok": 1, "use_mamba_kernels": False},
        },
        {
            "attention.head_count_kv": [0, 2, 0, 2],
            **{"ssm.conv_kernel": 4, "ssm.state_size": 16, "ssm.inner_size": 2 * WIDTH},
            "ssm.time_step_rank": 4,
        },
        _state_space,
    ),
}
"""By llama.cpp's name: the model_type, its settings, the GGUF's, and any change of layout."""


def save(kind, folder, donor_folder, donor_gguf):
    """Return the model's oracle and its GGUF."""
    model_type, settings, header, adjust = KINDS[kind]
    donor = gguf.GGUFReader(donor_gguf).fields
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=len(donor["tokenizer.ggml.tokens"].data), **_CONFIG, **settings
    )
    model = transformers.AutoModelForCausalLM.from_config(config)
    with torch.no_grad():  # biases of 0 and norms of 1 would hide a misplaced tensor
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    oracle = Oracle(folder, tokenizer=donor_folder)
    names = gguf.get_tensor_name_map(
        gguf.MODEL_ARCH["BLOOM" if kind == "jais" else kind.upper()], LAYERS
    )
    tensors = {}
    for key, parameter in model.named_parameters():
        plain = key.removeprefix("transformer.").replace(".dt_bias", ".dt_proj.bias")
        values = parameter.detach().numpy()
        tensors[names.get_name(plain, (".weight", ".bias"))] = (
            adjust(key, values) if adjust else values
        )
    if kind == "jais":
        _turn_bloom_into_jais(oracle.model, tensors)
    for name, values in tensors.items():
        if values.ndim == 2 and not re.search("ssm_(a$|conv1d)", name):
            tensors[name] = values.astype("f2")
    values = {f"{kind}.{key}": value for key, value in {**_HEADER, **header}.items()}
    target = folder / f"{kind}.gguf"
    return oracle, edited(donor_gguf, target, kind, values, r"^llama\.", lambda _: tensors)


def edited(source, target, architecture=None, values=(), without="(?!)", change=dict):
    """Copy a GGUF: with further header values, `without` some keys, and its tensors `change`d."""
    reader = gguf.GGUFReader(source)
    old = reader.fields["general.architecture"].contents()
    writer = gguf.GGUFWriter(target, architecture or old)
    for key, field in reader.fields.items():
        name = re.sub(rf"^{old}\.", f"{architecture or old}.", key)
        if not re.search(f"^GGUF|^general.architecture|{without}", key) and name not in values:
            writer.add_key_value(name, field.contents(), *field.types[:2])
    adders = {bool: "bool", int: "uint32", float: "float32", str: "string", list: "array"}
    for key, value in dict(values).items():
        getattr(writer, f"add_{adders[type(value)]}")(key, value)
    for name, data in change({tensor.name: tensor.data for tensor in reader.tensors}).items():
        writer.add_tensor(name, np.ascontiguousarray(data))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return target


def _turn_bloom_into_jais(model, tensors):
    """transformers lacks the first Jais, which is BLOOM but for three things.

    Its embeddings have no norm, its attention divides by the head's width and not by the root of
    that, and its MLP is gated. Here the gate is the MLP's own first layer, in reverse order.
    """
    model.word_embeddings_layernorm = torch.nn.Identity()
    del tensors["token_embd_norm.weight"], tensors["token_embd_norm.bias"]
    tensors["output.weight"] = tensors["token_embd.weight"]
    for index, block in enumerate(model.h):
        block.self_attention.inv_norm_factor = HEADS / WIDTH
        block.mlp.gelu_impl.forward = lambda up: torch.nn.functional.silu(up.flip(-1)) * up
        for part in ("weight", "bias"):
            tensors[f"blk.{index}.ffn_gate.{part}"] = tensors[f"blk.{index}.ffn_up.{part}"][::-1]
