"""From fitted probes to their decision values on other rows, one layer at a time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wazn.audit.fitting.probes.passes import Solved
from wazn.audit.fitting.probes.solvers.fits import DualFit, Fit
from wazn.audit.fitting.probes.solvers.kernels import Kernels
from wazn.audit.fitting.probes.solvers.layers import Gram, Kernel, Weighted
from wazn.packages.arrays import Floats


def layer_weights(
    kernels: Kernels, index: int, fit: Fit, member: NDArray[np.bool_], X: Floats | None
) -> Floats:
    """The weights on a layer, [set × class, feature], of the sets that have it.

    X is the layer's training features, which are needed only if its kernel is a Gram matrix.
    """
    users, kernel = np.flatnonzero(member[:, index]), kernels.layers[index]
    if isinstance(fit, DualFit):
        return _dual_weights(kernel, fit.A[users].reshape(-1, fit.A.shape[2]), X)
    by_layer = fit.W.reshape(*fit.b.shape[:2], int(member[0].sum()), -1)
    return by_layer[users, :, member[users, :index].sum(axis=1)].reshape(-1, by_layer.shape[3])


def add_scores(
    totals: Sequence[Floats], fits: Sequence[Solved], kernels: Kernels, index: int,
    new: Floats, X: Floats | None, many: bool,
) -> None:  # fmt: skip
    """Add a layer's part to each job's scores [set, class, row], for its features `new`.

    For `many` sets it pays to multiply the two sides' features first.
    """
    cross = X @ new.T if many and isinstance(X, np.ndarray) and len(new) < X.shape[1] else None
    for (member, fit), total in zip(fits, totals, strict=True):
        if not (users := member[:, index]).any():
            continue
        if cross is not None and isinstance(fit, DualFit):
            scores = fit.A[users].reshape(-1, len(cross)) @ cross
        else:
            scores = layer_weights(kernels, index, fit, member, X) @ new.T
        total[users] += scores.reshape(-1, *total.shape[1:])


def _dual_weights(kernel: Kernel, A: Floats, X: Floats | None) -> Floats:
    """A holds only for the very features that it was fitted to, rounding included."""
    if isinstance(kernel, Gram):
        assert X is not None
        return A @ X
    assert not isinstance(kernel, Weighted)
    return kernel.weights(A)
