"""The features that a probe sees: each layer's states, standardised over the training rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from wazn.packages.arrays import Floats, Ints
from wazn.packages.runtime import checkpoints

_KEPT_BYTES = 150_000_000


class LayerFeatures:
    """`read(layer)` gives [row, width], and the training `rows` have the weights w.

    Sparse states are never standardised.
    """

    def __init__(
        self,
        read: Callable[[int], Floats],
        layers: Sequence[int],
        rows: Ints,
        w: Floats,
        standardise: bool,
    ) -> None:
        self._read, self._layers, self._rows, self._w = read, layers, rows, w
        self._standardise = standardise
        self.scaling: dict[int, tuple[Floats, Floats]] = {}
        """The mean and scale of each layer that has been standardised."""
        self._kept: dict[tuple[int, bytes], Floats] = {}
        self._room = _KEPT_BYTES

    def __call__(self, layer: int, *rows: Ints) -> list[Floats]:
        """Features of any rows, not to be written to. At first the training rows must lead.

        Small ones are kept, since a search for a penalty asks for the same again and again.
        """
        keys = [(layer, taken.tobytes()) for taken in rows]
        if all(key in self._kept for key in keys):
            return [self._kept[key] for key in keys]
        states = self._read(layer)
        parts = [
            self._kept[key] if key in self._kept else self._scaled(layer, states[taken])
            for key, taken in zip(keys, rows, strict=True)
        ]
        if 8 * states.size * len(self._layers) <= _KEPT_BYTES:
            for key, part in zip(keys, parts, strict=True):
                if key not in self._kept and 8 * part.size <= self._room:
                    self._kept[key], self._room = part, self._room - 8 * part.size
        return parts

    def digest(self) -> str:
        states = (checkpoints.digest(*_arrays(self._read(layer))) for layer in self._layers)
        return checkpoints.digest(self._layers, self._rows, self._standardise, *states)

    def _scaled(self, layer: int, states: Floats) -> Floats:
        X = states.astype(np.float64)
        if self._standardise and not sparse.issparse(X):
            if layer not in self.scaling:
                self.scaling[layer] = mean_and_scale(X, self._w)
            X -= self.scaling[layer][0]
            X /= self.scaling[layer][1]
        return X


def mean_and_scale(X: Floats, w: Floats) -> tuple[Floats, Floats]:
    """Each feature's mean and standard deviation under row weights w."""
    mean = w @ X / w.sum()
    scale = np.sqrt(w @ (X - mean) ** 2 / w.sum())
    # A constant feature's spread is rounding error, which must not be scaled up.
    return mean, np.where((X[0] == X).all(axis=0), 1, scale)


def _arrays(states: Any) -> list[NDArray[Any]]:
    return [states.data, states.indices, states.indptr] if sparse.issparse(states) else [states]
