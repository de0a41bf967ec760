"""The logistic loss's curvature. Arrays are [set, class, row]."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wazn.packages.arrays import Floats


@dataclass(frozen=True)
class Curvature:
    """H = diag(q) − q qᵀ/Σq for each row. With q = weight · probabilities, the loss's Hessian."""

    q: Floats
    share: Floats

    @classmethod
    def of(cls, q: Floats) -> Self:
        return cls(q, q / q.sum(axis=1, keepdims=True))

    def __call__(self, V: Floats) -> Floats:
        HV = self.q * (V - np.einsum("gcn,gcn->gn", self.share, V)[:, None])
        # A confident row's own class loses its digits above; its entry is minus the others' sum.
        HV -= self.share * HV.sum(axis=1, keepdims=True)
        return HV


def class_curvatures(q: Floats) -> Floats:
    """The diagonal of each row's H, for one set's q [class, row]."""
    return np.maximum(q * (1 - q / q.sum(axis=0)), 1e-12)
