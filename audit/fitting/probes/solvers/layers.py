"""One layer's kernel K = X Xᵀ on the training rows, held in whichever form costs least."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from wazn.audit.fitting.parallel.workers import stop_if_abandoned
from wazn.audit.fitting.probes.solvers.matrix_store import RESIDENT_BYTES, MatrixStore
from wazn.packages.arrays import Floats

_GRAM_ROWS = 512
_THIN = 8
_THIN_ROWS = 64
_VALUES_A_BLOCK = 1 << 18


class Gram:
    """K itself, and a copy in float32 for the solver's inner iterations."""

    def __init__(self, X: Floats, store: MatrixStore) -> None:
        K = X @ X.T
        self.gram, self.single_gram = store.keep(K), store.keep(K.astype(np.float32))
        self.diagonal = K.diagonal().copy()

    def add_to(self, total: Floats) -> None:
        """Add K to at least the upper triangle of `total`."""
        total += self.gram()

    def times(self, V: Floats) -> Floats:
        """V K for V [any, row], in the precision of V."""
        return V @ (self.single_gram if V.dtype == np.float32 else self.gram)()


class Features:
    """X [row, width], rounded to float32 as the states themselves are. That defines K exactly."""

    def __init__(self, X: Floats, store: MatrixStore) -> None:
        single = np.ascontiguousarray(X, np.float32)
        self.matrix, self.width = store.keep(single), X.shape[1]
        self.diagonal = np.einsum("nd,nd->n", single, single, dtype=np.float64)

    def add_to(self, total: Floats) -> None:
        """Add K to at least the upper triangle of `total`."""
        X = self.matrix().astype(np.float64)
        for start in range(0, len(X), _GRAM_ROWS):
            total[start : start + _GRAM_ROWS, start:] += X[start : start + _GRAM_ROWS] @ X[start:].T

    def single_gram(self) -> Floats:
        """K in float32."""
        return single_gram([self])

    def times(self, V: Floats) -> Floats:
        """V K for V [any, row], in the precision of V."""
        return self.scores(self.weights(V))

    def weights(self, V: Floats) -> Floats:
        """V X."""
        if self._at_once(V):
            return V @ self.matrix()
        total = np.zeros((len(V), self.width), V.dtype)
        for rows, X in self._blocks(V):
            total += (V[:, rows].reshape(len(V), *X.shape[:2]).swapaxes(0, 1) @ X).sum(axis=0)
        return total

    def scores(self, W: Floats) -> Floats:
        """W Xᵀ."""
        if self._at_once(W):
            return W @ self.matrix().T
        return np.hstack(
            [(W @ X.mT).swapaxes(0, 1).reshape(len(W), -1) for _, X in self._blocks(W)]
        )

    def _at_once(self, other: Floats) -> bool:
        is_small = len(self.diagonal) * self.width <= _VALUES_A_BLOCK
        return is_small or (other.dtype == np.float32 and len(other) > _THIN)

    def _blocks(self, other: Floats) -> Iterator[tuple[slice, Floats]]:
        """Runs of rows as [block, row, width], in the precision of the other factor.

        BLAS copies a large matrix before it multiplies, which for a few vectors can take
        as long as the product. It doesn't copy small blocks.
        """
        X = self.matrix()
        step = len(X) if other.dtype == X.dtype else max(_THIN_ROWS, _VALUES_A_BLOCK // self.width)
        size = _THIN_ROWS if len(other) <= _THIN else step
        whole, step = len(X) // size * size, step // size * size
        for start in range(0, whole, step or 1):
            rows = slice(start, min(start + step, whole))
            yield rows, X[rows].astype(other.dtype, copy=False).reshape(-1, size, self.width)
        if whole < len(X):
            yield slice(whole, None), X[None, whole:].astype(other.dtype, copy=False)


class SparseFeatures:
    """X as a sparse matrix, for the logistic probe only."""

    def __init__(self, X: Floats) -> None:
        # Copies, since SciPy may sort one's indices in place.
        self._matrices = {kind: sparse.csr_array(X, dtype=kind, copy=True) for kind in "fd"}
        self.diagonal = (X * X).sum(axis=1)

    def times(self, V: Floats) -> Floats:
        """V K for V [any, row], in the precision of V."""
        return self.scores(self.weights(V))

    def weights(self, V: Floats) -> Floats:
        """V X."""
        return V @ self._matrices[V.dtype.char]

    def scores(self, W: Floats) -> Floats:
        """W Xᵀ."""
        return (self._matrices[W.dtype.char] @ W.T).T


class Weighted:
    """Another kernel times a number, for the logistic probe's dual only."""

    def __init__(self, kernel: Kernel, weight: float) -> None:
        self._kernel, self._weight = kernel, weight
        self.diagonal: Floats = weight * kernel.diagonal

    def times(self, V: Floats) -> Floats:
        """V K for V [any, row], in the precision of V."""
        return self._weight * self._kernel.times(V)


Dense = Gram | Features
Kernel = Dense | SparseFeatures | Weighted


def single_gram(layers: Sequence[Features]) -> Floats:
    """The sum of these layers' K, in float32."""
    total = np.zeros((len(layers[0].diagonal),) * 2, np.float32)
    for start in range(0, len(total), _GRAM_ROWS):
        stop_if_abandoned()
        rows = slice(start, start + _GRAM_ROWS)
        for X in (layer.matrix() for layer in layers):
            total[rows, start:] += X[rows] @ X[start:].T
        total[rows.stop :, rows] = total[rows, rows.stop :].T
    return total


def kernel_of(X: Floats, layers: int, store: MatrixStore) -> Kernel:
    """K if products with it are the cheaper, unless so many would be the larger and not fit."""
    rows, width = X.shape
    if sparse.issparse(X):
        return SparseFeatures(X)
    fits = 12 * rows**2 <= max(RESIDENT_BYTES // layers, 4 * rows * width)
    return (Gram if rows <= 2 * width and fits else Features)(X, store)
