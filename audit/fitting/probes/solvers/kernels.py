"""Products with the Gram matrices of many sets of layers at once.

The Gram matrix of concatenated layers is the sum of the layers' Gram matrices. So each layer's
is multiplied once with the vectors of all the sets that contain it: one large matrix product
in place of many thin ones, and no set's own matrix is ever formed.
"""

from collections.abc import Iterable
from copy import copy
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wazn.audit.fitting.parallel.workers import stop_if_abandoned
from wazn.audit.fitting.probes.solvers.layers import (
    Dense,
    Features,
    Kernel,
    Weighted,
    kernel_of,
    single_gram,
)
from wazn.audit.fitting.probes.solvers.matrix_store import MatrixStore
from wazn.audit.fitting.probes.solvers.moments import Moments
from wazn.audit.fitting.probes.solvers.nystrom import Nystrom
from wazn.packages.arrays import Floats
from wazn.packages.runtime.blas import blas_threads


class Kernels:
    """The layers' kernels, and what the solvers derive from them once for all sets."""

    def __init__(self, features: Iterable[Floats], count: int, w: Floats, rank: int) -> None:
        """From `count` layers' features [row, width], one at a time, and the rows' weights."""
        store = MatrixStore()
        layers = [kernel_of(X, count, store) for X in features]
        self.layers: list[Kernel] = layers
        dense = [layer for layer in layers if isinstance(layer, Dense)]
        self.dense = dense if len(dense) == len(layers) else []
        """All of the layers, or none."""
        explicit = [layer for layer in layers if isinstance(layer, Features)]
        self.explicit = explicit if len(explicit) == len(layers) else []
        """All of them if all are held as dense features, or none."""
        self.diagonals = np.stack([layer.diagonal for layer in layers])
        self.moments = Moments(layers, w, store)
        self._rank, self._store = rank, store
        self._summed: dict[bytes, Floats] = {}
        self._gram: Floats | None = None

    @cached_property
    def nystrom(self) -> Nystrom:
        """Only the dual needs it. With one thread, a cluster's workers would make the very same."""
        with blas_threads(1):
            return Nystrom(self.layers, self.diagonals, self._rank, self._store)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_summed": {}}

    def weighted(self, index: int, weight: float) -> Self:
        """A copy in which one layer's K is multiplied by `weight`. It shares the matrices."""
        other = copy(self)
        other.layers, other.dense, other.explicit = self.layers.copy(), [], []
        other.layers[index] = Weighted(self.layers[index], weight)
        other.diagonals = np.stack([layer.diagonal for layer in other.layers])
        vars(other).pop("nystrom", None)
        return other

    def features(self, member: NDArray[np.bool_]) -> list[Features]:
        """The layers of one set, where they are held as features."""
        chosen = (self.layers[layer] for layer in np.flatnonzero(member).tolist())
        return [layer for layer in chosen if isinstance(layer, Features)]

    def gram(self, member: NDArray[np.bool_]) -> Floats:
        """One set's K, in at least the upper triangle."""
        total = np.zeros((self.diagonals.shape[1],) * 2)
        for layer in np.flatnonzero(member).tolist():
            self.dense[layer].add_to(total)
        return total

    def mean_gram(self, member: NDArray[np.bool_]) -> Floats:
        """The mean K of the sets of `member` [set, layer], in float32."""
        shares = member.mean(axis=0, dtype=np.float32)
        used = np.flatnonzero(shares).tolist()
        return reduce(np.add, (shares[layer] * self.dense[layer].single_gram() for layer in used))

    def summed(self, member: NDArray[np.bool_]) -> Self:
        """A copy for one set alone, whose products in float32 use that set's own K.

        The last such K is kept, since the next call is often for the same set and another penalty.
        """
        alone = copy(self)
        alone._gram = self._summed.get(member.tobytes())
        if alone._gram is None:
            self._summed.clear()
            alone._gram = single_gram(self.features(member))
            self._summed = {member.tobytes(): alone._gram}
        return alone

    def times(self, member: NDArray[np.bool_], V: Floats) -> Floats:
        """V[g] K_g, where `member` [set, layer] tells each set's layers.

        V is [set, class, row] and sums to zero over the classes. So does the product, whose
        last class therefore comes free.
        """
        stop_if_abandoned()
        if self._gram is not None and V.dtype == self._gram.dtype:
            return V @ self._gram
        product = np.zeros_like(V)
        for layer in np.flatnonzero(member.any(axis=0)).tolist():
            sets = np.flatnonzero(member[:, layer])
            block = V[sets, :-1]
            flat = self.layers[layer].times(block.reshape(-1, V.shape[2]))
            product[sets, :-1] += flat.reshape(block.shape)
        np.negative(product[:, :-1].sum(axis=1), out=product[:, -1])
        return product
