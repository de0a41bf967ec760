"""Rotary position embeddings (RoPE), which configs state in an older and a newer form."""

from collections.abc import Collection

import gguf
import numpy as np

from wazn.builder.models.convert.record import Config, Tensor, UnsupportedError, head_size


def rope_settings(config: Config, layer_type: str, base_key: str = "rope_theta") -> Config:
    """The rotation of a type of layer, with its `rope_theta` and `rope_type` filled in.

    An older config has the base under `base_key`, and any scaling under `rope_scaling`.
    """
    stated = config.get("rope_parameters") or config.get("rope_scaling") or {}
    rope = stated.get(layer_type) or stated
    return {
        **rope,
        "rope_theta": float(rope.get("rope_theta") or config.get(base_key) or 10_000),
        "rope_type": rope.get("rope_type") or rope.get("type", "default"),
    }


def check_scaling(rope: Config, scalings: Collection[str] = ()) -> None:
    """Refuse a rotation of part of a head, or one that is scaled in a way not among `scalings`."""
    if rope["rope_type"] not in ("default", *scalings):
        raise UnsupportedError(f"its rope scaling is {rope['rope_type']!r}")
    if rope.get("partial_rotary_factor", 1) != 1:
        raise UnsupportedError(f"partial_rotary_factor is {rope['partial_rotary_factor']!r}")


def add_rope(
    config: Config, rope: Config, writer: gguf.GGUFWriter, scalings: Collection[str]
) -> list[Tensor]:
    """Describe the rotation. llama.cpp takes Llama 3's scaling as a tensor, which is returned."""
    check_scaling(rope, scalings)
    size = head_size(config)
    writer.add_rope_freq_base(rope["rope_theta"])
    writer.add_rope_dimension_count(size)
    if rope["rope_type"] == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(float(rope["factor"]))
    elif rope["rope_type"] == "llama3":
        # Slow rotations are stretched by `factor`, fast ones kept, and those between blended.
        frequencies = rope["rope_theta"] ** (-np.arange(0, size, 2) / size)
        turns = rope["original_max_position_embeddings"] * frequencies / (2 * np.pi)
        kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
        divisors = 1 / (kept + (1 - kept) / rope["factor"])
        return [Tensor("rope_freqs.weight", divisors.shape, lambda: divisors)]
    return []


def add_window_rope(rope: Config, writer: gguf.GGUFWriter) -> None:
    """Describe the rotation of the layers with a sliding window, which llama.cpp never scales."""
    check_scaling(rope)
    writer.add_rope_freq_base_swa(rope["rope_theta"])
