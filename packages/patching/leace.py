"""Least-squares concept erasure (Belrose and others, "LEACE: Perfect linear concept erasure in
closed form", 2023).

Of all the affine maps after which no linear classifier can tell the classes apart on the states
that it was fitted to, it moves those states the least.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from wazn.packages.arrays import Floats
from wazn.packages.patching.geometry import indicators, unexplained

_WEAKEST = 1e-6
"""A direction whose whitened covariance with the labels is lower is left in. With
`concept-erasure`'s default of 0.01, a probe could still read a faintly held label."""


@dataclass(frozen=True)
class Eraser:
    """x ↦ x − (x − mean) · read · writeᵀ, where `read` and `write` are [width, rank]."""

    mean: Floats
    read: Floats
    write: Floats

    @property
    def rank(self) -> int:
        return self.read.shape[1]

    def __call__(self, X: Floats) -> Floats:
        return X + self.step(X)

    def step(self, X: Floats) -> Floats:
        """How far it moves the states."""
        return (self.mean - X) @ self.read @ self.write.T


class EraserFitter:
    """Whitens the states X [item, width] once, for any number of labellings of the items."""

    def __init__(self, X: Floats) -> None:
        self._mean = X.mean(axis=0, dtype=np.float64)
        centred = X - self._mean
        variances, axes = np.linalg.eigh(centred.T @ centred / len(X))
        variances = _shrunk(variances.clip(min=0), len(X))
        kept = variances > variances[-1] * len(variances) * np.finfo(float).eps
        self._axes, self._scales = axes[:, kept], np.sqrt(variances[kept])
        self._white = centred @ self._axes / self._scales

    def fit(
        self, labels: ArrayLike, keeping: Sequence[ArrayLike] = (), rank: int | None = None
    ) -> Eraser:
        """The eraser of these labels. With `rank`, that of their strongest directions.

        It erases only what they add to the labellings in `keeping`. A feature of the states that
        follows from those is then never moved.
        """
        concept = unexplained(indicators(labels), keeping)
        covariance = self._white.T @ concept / max(len(concept) - 1, 1)
        directions, strengths, _ = np.linalg.svd(covariance, full_matrices=False)
        directions = directions[:, : (strengths > _WEAKEST).sum() if rank is None else rank]
        scales = self._scales[:, None]
        return Eraser(
            self._mean, self._axes @ (directions / scales), self._axes @ (directions * scales)
        )


def _shrunk(variances: Floats, items: int) -> Floats:
    """Move a covariance's eigenvalues towards their mean, by the weight that suits so few items.

    The weight is that of Bodnar, Gupta and Parolya (arXiv:1308.2608), as in `concept-erasure`.
    """
    spread = ((variances - variances.mean()) ** 2).sum()
    weight = min(1.0, float(variances.sum() ** 2 / items / spread)) if spread else 0.0
    return (1 - weight) * variances + weight * variances.mean()
