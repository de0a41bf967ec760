"""The second moments of pairs of layers, which ridge's primal shares among its sets."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wazn.audit.fitting.probes.solvers.layers import Features, Kernel
from wazn.audit.fitting.probes.solvers.matrix_store import MatrixStore, StoredMatrix
from wazn.packages.arrays import Floats

_KEPT_BYTES = 4 << 30
_ROWS_AT_ONCE = 2_048


class Moments:
    """X₁ᵀ w X₂ of two layers that are held as features. They are kept if all pairs would fit."""

    def __init__(self, layers: Sequence[Kernel], w: Floats, store: MatrixStore) -> None:
        self._layers = {i: layer for i, layer in enumerate(layers) if isinstance(layer, Features)}
        self._w, self._store = w, store
        self._kept: dict[tuple[int, int], StoredMatrix] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_kept": {}}

    def __call__(self, first: int, second: int) -> Floats:
        if kept := self._kept.get((first, second)):
            return kept()
        pair = [self._layers[index] for index in dict.fromkeys([first, second])]
        total = np.zeros((pair[0].width,) * 2)
        for start in range(0, len(self._w), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            parts = [layer.matrix()[rows] * np.sqrt(self._w[rows, None]) for layer in pair]
            total += parts[0].T @ parts[-1]
        size = total.nbytes * len(self._layers) * (len(self._layers) + 1) // 2
        if size <= _KEPT_BYTES and self._store.can_spare(size):
            self._kept[first, second] = self._store.keep(total)
        return total
