"""Cluster-bootstrap intervals for the change in every metric, class by class."""

from collections.abc import Sequence

import numpy as np

from wazn.audit.inference.intervals import bounded, reach
from wazn.audit.inference.leads import Lead
from wazn.audit.inference.resampling import bootstrap_weights
from wazn.audit.inference.scoring import ACCURACY, MACRO_F1
from wazn.packages.report.findings import ALPHA, Bootstrap, Change, ClassChange


def bootstrap_changes(
    lead: Lead, names: Sequence[str], draws: int, rng: np.random.Generator
) -> Bootstrap:
    """Resample clusters, or sentences if they are fewer. `names` names the labels.

    Each resample is jittered by the variance that resampling can't see: the allowance, what the
    other way of clustering adds, and what folds share.
    """
    test, way, spread = lead.test, lead.test.coarsest, lead.spread
    weights = bootstrap_weights(way.clusters, draws, rng)
    values = way.reweighted(lead.selected[None], weights, exact=False)
    values -= way.reweighted(lead.controls, weights, exact=False)
    resampled = spread.variances[test.ways.index(way)] / test.widening**2
    unseen = spread.allowance + spread.jackknife - resampled
    variance = values.var(axis=0, ddof=1) + unseen
    half = reach(test, variance, lead.control_variance, len(lead.controls)) + spread.cluster_step
    values += np.sqrt(unseen) * rng.standard_normal(values.shape)
    lows, highs = np.quantile(values, [ALPHA, 1 - ALPHA], axis=0).clip(-1, 1)
    changes = [
        Change(delta, bounded(delta - width, delta + width), (low, high))
        for delta, width, low, high in np.column_stack([lead.deltas, half, lows, highs]).tolist()
    ]
    count = len(test.classes)
    return Bootstrap(
        draws=draws,
        draws_missing_a_class=sum(
            int((part @ way.support == 0).any(axis=1).sum())
            for part in np.array_split(weights, 1 + (weights.size >> 22))
        ),
        macro_f1=changes[MACRO_F1],
        accuracy=changes[ACCURACY],
        classes=[
            ClassChange(names[label], int(test.class_sizes[c]), *changes[2 + c :: count])
            for c, label in enumerate(test.classes.tolist())
            if not test.is_pooled
        ],
    )
