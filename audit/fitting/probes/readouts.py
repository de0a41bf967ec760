"""What solved probes say of other rows, and the weights with which they say it."""

from collections.abc import Sequence

import numpy as np

from wazn.audit.fitting.parallel.workers import Threads
from wazn.audit.fitting.probes.kinds import TEXT, Probe
from wazn.audit.fitting.probes.passes import Solved
from wazn.audit.fitting.probes.solvers.fits import PrimalFit
from wazn.audit.fitting.probes.solvers.layers import Gram, Weighted
from wazn.audit.fitting.probes.solving import solve
from wazn.audit.fitting.probes.training import TrainingSet
from wazn.packages.arrays import Floats, Ints


def decision_values(
    training: TrainingSet, fits: Sequence[Solved], rows: Ints, probe: Probe
) -> Floats:
    """[set, class, row]. Each layer is read once for all these jobs."""
    totals = [np.repeat(fit.b, len(rows), axis=2) for _, fit in fits]
    for index, layer in enumerate(training.layers):
        if not any(member[:, index].any() for member, _ in fits):
            continue
        if isinstance(training.kernels.layers[index], Gram):
            new, X = training.features(layer, rows, training.rows)
        else:
            (new,), X = training.features(layer, rows), None
        if layer == TEXT:
            new = new * probe.text_weight
        for (member, fit), total in zip(fits, totals, strict=True):
            if (users := member[:, index]).any():
                W = _layer_weights(training, index, (member, fit), X)
                total[users] += (W @ new.T).reshape(-1, *total.shape[1:])
    return np.concatenate(totals)


def fit_weights(training: TrainingSet, layer: int, probe: Probe) -> tuple[Floats, Floats]:
    """One layer's probe as W [class, feature] and b [class], on its states as they are."""
    ((member, fit),) = solve(training, [(layer,)], probe, Threads())
    (X,) = training.features(layer, training.rows)
    W = _layer_weights(training, training.layers.index(layer), (member, fit), X)
    mean, scale = training.features.scaling.get(layer, (np.zeros(X.shape[1]), 1))
    return W / scale, fit.b.ravel() - W / scale @ mean


def _layer_weights(training: TrainingSet, index: int, solved: Solved, X: Floats | None) -> Floats:
    """The weights on a layer, [set × class, feature], of the sets that have it.

    X is the layer's training features, which are needed only if its kernel is a Gram matrix.
    """
    member, fit = solved
    users, kernel = np.flatnonzero(member[:, index]), training.kernels.layers[index]
    if isinstance(fit, PrimalFit):
        by_layer = fit.W.reshape(*fit.b.shape[:2], int(member[0].sum()), -1)
        places = member[users, :index].sum(axis=1)
        return by_layer[users, :, places].reshape(-1, by_layer.shape[3])
    # A holds only for the very features that it was fitted to, rounding included.
    A = fit.A[users].reshape(-1, fit.A.shape[2])
    if isinstance(kernel, Gram):
        assert X is not None
        return A @ X
    assert not isinstance(kernel, Weighted)
    return kernel.weights(A)
