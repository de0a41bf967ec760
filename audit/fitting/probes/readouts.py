"""What solved probes say of other rows, and the weights with which they say it."""

from collections.abc import Sequence

import numpy as np

from wazn.audit.fitting.parallel.workers import Threads
from wazn.audit.fitting.probes.decisions import add_scores, layer_weights
from wazn.audit.fitting.probes.kinds import TEXT, Probe
from wazn.audit.fitting.probes.passes import Solved
from wazn.audit.fitting.probes.solvers.layers import Gram
from wazn.audit.fitting.probes.solving import solve
from wazn.audit.fitting.probes.training import TrainingSet
from wazn.packages.arrays import Floats, Ints


def decision_values(
    training: TrainingSet, fits: Sequence[Solved], rows: Ints, probe: Probe, many: bool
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
        add_scores(totals, fits, training.kernels, index, new, X, many)
    return np.concatenate(totals)


def fit_weights(training: TrainingSet, layer: int, probe: Probe) -> tuple[Floats, Floats]:
    """One layer's probe as W [class, feature] and b [class], on its states as they are."""
    ((member, fit),) = solve(training, [(layer,)], probe, Threads())
    (X,) = training.features(layer, training.rows)
    W = layer_weights(training.kernels, training.layers.index(layer), fit, member, X)
    mean, scale = training.features.scaling.get(layer, (np.zeros(X.shape[1]), 1))
    return W / scale, fit.b.ravel() - W / scale @ mean
