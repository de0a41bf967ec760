"""The values that each tensor has before training, as transformers sets them."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wazn.builder.models.convert.gemma import GEMMA2, GEMMA3
from wazn.builder.models.convert.record import Config, Tensor
from wazn.builder.models.header import Header, TensorInfo
from wazn.packages.runtime.digests import seeded_hash

USUAL_DEVIATION = 0.02

_NOT_LEARNT = re.compile(r"(^|\.)(rope_freqs|rope_factors_(long|short)|attn_rot_embd)\b")
# A GGUF holds Gemma's norms with their offset added, so those too start at one.
_ONES = re.compile(r"(norm(_\d|_exps)?|layer_output_scale)\.weight$")
# Recurrent layers and Gemma 3n's AltUp start from decay rates and the like, not from noise.
_SPECIAL = re.compile(r"ssm_|time_mix|channel_mix|altup")
_INTO_RESIDUAL = re.compile(r"\.(attn_output|ffn_down)\.weight$")
_CHUNK = 1 << 22
"""The values that are drawn at a time, which bounds the memory whatever the model's size."""


def is_learnt(tensor: TensorInfo) -> bool:
    """Whether training sets this tensor, and not the architecture."""
    return not _NOT_LEARNT.search(tensor.name)


def has_usual_start(tensor: TensorInfo) -> bool:
    """Whether `Initialisation` knows how this tensor begins."""
    is_matrix = len(tensor.shape) > 1 and tensor.name.endswith(".weight")
    is_plain_vector = tensor.name.endswith((".bias", "attn_sinks.weight"))
    known = is_matrix or is_plain_vector or bool(_ONES.search(tensor.name))
    return known and not _SPECIAL.search(tensor.name)


@dataclass(frozen=True)
class Initialisation:
    """Norms start at one, biases at zero, and the rest from a normal distribution."""

    seed: int
    deviation: float
    residual_scale: float
    """For the matrices that write to the residual stream."""
    cutoff: float
    """In standard deviations. Draws beyond it are made again."""
    gains: dict[str, float]
    """The constants that the conversion folded into tensors."""

    @classmethod
    def of(cls, header: Header, config: Config, seed: int) -> Initialisation:
        """`config` is empty for a GGUF, which doesn't record how its training began."""
        name = header.value("general.architecture", "")
        layers = int(header.value(f"{name}.block_count", 1))
        cutoff = config.get("initializer_cutoff_factor", 2) or 3
        gain = _gain(str(name), config)
        return cls(
            seed,
            float(config.get("initializer_range") or USUAL_DEVIATION),
            1 / math.sqrt(2 * layers) if name in ("gpt2", "modern-bert") else 1,
            cutoff if name == "modern-bert" else math.inf,
            {tensor.name: gain(tensor.name) for tensor in header.tensors},
        )

    def rows(self, tensor: TensorInfo) -> Iterator[NDArray[np.float32]]:
        """A tensor's rows, some at a time. They depend only on the seed, its name and its shape."""
        rng = np.random.default_rng(seeded_hash(self.seed, tensor.name))
        count, width = math.prod(tensor.shape[:-1]), tensor.shape[-1]
        step = max(_CHUNK // width, 1)
        for start in range(0, count, step):
            shape = (min(step, count - start), width)
            yield self._draw(tensor.name, shape, rng) * np.float32(self.gains[tensor.name])

    def _draw(
        self, name: str, shape: tuple[int, int], rng: np.random.Generator
    ) -> NDArray[np.float32]:
        if name.endswith(".bias") or _ONES.search(name):
            return np.full(shape, name.endswith(".weight"), np.float32)
        values = rng.standard_normal(shape, np.float32)
        while (beyond := np.abs(values) > self.cutoff).any():
            values[beyond] = rng.standard_normal(beyond.sum(), np.float32)
        scale = self.residual_scale if _INTO_RESIDUAL.search(name) else 1
        return values * np.float32(self.deviation * scale)


def _gain(architecture: str, config: Config) -> Callable[[str], float]:
    """The converter scales Gemma's queries, where llama.cpp would take the wrong scale."""
    gemma = {record.gguf_name: record for record in (GEMMA2, GEMMA3)}.get(architecture)

    def gain(name: str) -> float:
        if not (gemma and config):
            return 1
        unit = np.zeros(1) if _ONES.search(name) else np.ones(1)
        return float(gemma.adjust(config, Tensor(name, (1,), lambda: unit)).load()[0])

    return gain
