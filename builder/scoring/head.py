"""A masked model's head, which turns the last block's state at a mask into a prediction.

llama.cpp's graphs for encoders end before it, so it is computed here, and only at the masks:

    logits = decoder(norm(activation(dense(state))))
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wazn.builder.llama.kernels import gelu
from wazn.packages.arrays import Floats, Ints

_TOKENS_AT_ONCE = 2_048
"""Of the vocabulary, so that their logits are still in the processor's cache when summed."""


def _tanh_gelu(x: Floats) -> Floats:
    return 0.5 * x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))


ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "gelu": lambda x: gelu(x, np.empty_like(x)),
    "gelu_new": _tanh_gelu,
    "gelu_pytorch_tanh": _tanh_gelu,
    "silu": lambda x: x / (1 + np.exp(-x)),
}
"""By transformers' names."""


@dataclass(frozen=True)
class Linear:
    """`weight` is [output, input]."""

    weight: Floats
    bias: Floats

    def __call__(self, x: Floats, outputs: slice = slice(None)) -> Floats:
        result = x @ self.weight[outputs].T
        result += self.bias[outputs]
        return result


@dataclass(frozen=True)
class LayerNorm:
    weight: Floats
    bias: Floats
    epsilon: float

    def __call__(self, x: Floats) -> Floats:
        centred = x - x.mean(axis=1, keepdims=True)
        deviation = np.sqrt(centred.var(axis=1, keepdims=True) + self.epsilon)
        return centred / deviation * self.weight + self.bias


@dataclass(frozen=True)
class MaskedHead:
    """Get one from `find_head`. Several threads may use it at once.

    Its methods take `states` [mask, width], the last block's output at some masks. They answer
    one question for each entry of `masks` and `tokens`: a row of the states, and a token's id.
    """

    mask: int
    """The id of the mask token."""
    final_norm: LayerNorm | None
    dense: Linear
    activation: str
    norm: LayerNorm
    decoder: Linear

    def logits(self, states: Floats, masks: Ints, tokens: Ints) -> Floats:
        """Enough to compare two tokens at one mask, and almost free, as no others are needed."""
        return self._logits(self._transform(states), masks, tokens)

    def log_probabilities(self, states: Floats, masks: Ints, tokens: Ints) -> Floats:
        """This reads the whole decoder, which is as large as the model. Give it many masks."""
        hidden = self._transform(states)
        return self._logits(hidden, masks, tokens) - self._log_normalisers(hidden)[masks]

    def _transform(self, states: Floats) -> Floats:
        states = states.astype(np.float32, copy=False)
        if self.final_norm:
            states = self.final_norm(states)
        with np.errstate(over="ignore"):  # far below zero, an activation divides by infinity
            return self.norm(ACTIVATIONS[self.activation](self.dense(states)))

    def _logits(self, hidden: Floats, masks: Ints, tokens: Ints) -> Floats:
        products = np.vecdot(hidden[masks], self.decoder.weight[tokens], dtype=np.float64)
        return products + self.decoder.bias[tokens]

    def _log_normalisers(self, hidden: Floats) -> Floats:
        """For each row, the logarithm of the sum of exp(logit) over the vocabulary."""
        total = np.full(len(hidden), -np.inf)
        for start in range(0, len(self.decoder.bias), _TOKENS_AT_ONCE):
            logits = self.decoder(hidden, slice(start, start + _TOKENS_AT_ONCE))
            top = logits.max(axis=1)
            logits -= top[:, None]
            sums = np.exp(logits, out=logits).sum(axis=1)
            total = np.logaddexp(total, top + np.log(sums, dtype=np.float64))
        return total
