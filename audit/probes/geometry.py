"""How a layer arranges the classes, measured on the training rows with no probe."""

import numpy as np

from wazn.audit.probes.kernels import Floats, Kernel


def separation(kernel: Kernel, Y: Floats) -> float:
    """Between-class over within-class scatter of centred features, for counts Y [class, row]."""
    between = (np.vecdot(kernel.times(Y), Y) / Y.sum(axis=1)).sum()
    total = Y.sum(axis=0) @ kernel.diagonal
    return float(between / max(total - between, 1e-12 * total)) if total else 0.0


def label_cka(kernel: Kernel, Y: Floats) -> float:
    """Linear centred kernel alignment between centred features and one-hot labels."""
    w, sizes = Y.sum(axis=0), Y.sum(axis=1)
    M = kernel.matrix
    norm = np.sqrt(w @ M**2 @ w) if kernel.is_gram else np.linalg.norm((M.T * w) @ M)
    label_norm = np.linalg.norm(np.diag(sizes) - np.outer(sizes, sizes) / sizes.sum())
    return float(np.vdot(kernel.times(Y), Y) / (norm * label_norm)) if norm else 0.0
