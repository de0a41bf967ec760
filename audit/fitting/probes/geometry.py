"""How a layer arranges the classes, measured on the training rows with no probe."""

import numpy as np

from wazn.audit.fitting.probes.solvers.layers import Dense, Features
from wazn.packages.arrays import Floats


def separation(kernel: Dense, Y: Floats) -> float:
    """Between-class over within-class scatter of centred features, for counts Y [class, row]."""
    between = (np.vecdot(kernel.times(Y), Y) / Y.sum(axis=1)).sum()
    total = Y.sum(axis=0) @ kernel.diagonal
    return float(between / max(total - between, 1e-12 * total)) if total else 0.0


def label_cka(kernel: Dense, Y: Floats) -> float:
    """Linear centred kernel alignment between centred features and one-hot labels."""
    w, sizes = Y.sum(axis=0), Y.sum(axis=1)
    if isinstance(kernel, Features):
        X = kernel.matrix() * np.sqrt(w[:, None])
        norm = np.linalg.norm(X.T @ X)
    else:
        norm = np.sqrt(w @ kernel.gram() ** 2 @ w)
    label_norm = np.linalg.norm(np.diag(sizes) - np.outer(sizes, sizes) / sizes.sum())
    return float(np.vdot(kernel.times(Y), Y) / (norm * label_norm)) if norm else 0.0
