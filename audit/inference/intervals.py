"""95% intervals that keep both tails in small and lumpy test sets. See docs/statistics.md.

Each end lies t · √(jackknife + allowance) + step + skew from the estimate. The jackknife knows only
the disagreements that the test set happens to hold; the other terms stand for those that it lacks.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from wazn.audit.inference.resampling import (
    cluster_influence,
    influence_variance,
    t_quantile,
    two_way,
)
from wazn.audit.inference.scoring import MACRO_F1, HeldOut
from wazn.packages.arrays import Floats, Ints

ALPHA = 0.025
"""The error rate of each end of an interval, and of each one-sided test."""

_JOHNSON = (2 * float(special.ndtri(ALPHA)) ** 2 + 1) / 6


@dataclass(frozen=True)
class Spread:
    """How uncertain the metrics of a probe are, or their lead over the mean of some controls."""

    influences: list[Floats]
    """[cluster, metric] for each of the test set's `ways`."""
    item_steps: Floats
    """[(precision, recall, F1), class]: how far one more right answer moves each."""
    cluster_step: float
    """How far accuracy moves when one cluster's worth of correlated answers changes."""
    items: int

    @cached_property
    def variances(self) -> list[Floats]:
        """Each metric's jackknife variance, for each way of clustering alone."""
        return [influence_variance(influence) for influence in self.influences]

    @property
    def jackknife(self) -> Floats:
        """The variance of each metric."""
        return two_way(self.variances)

    @property
    def allowance(self) -> Floats:
        """The variance of one more disagreement in each class, after Agresti and Min (2005).

        A class that every probe gets wrong, or right, adds nothing to a jackknife.
        """
        squares, classes = self.item_steps**2, self.item_steps.shape[1]
        return np.r_[squares[2].sum() / classes**2, classes / (self.items + 1) ** 2, *squares]

    def corrections(self, variance: float) -> tuple[float, float]:
        """What widens macro-F1's interval below and above: the step, and Johnson's (1978) skew.

        The skew only ever widens, since a few clusters estimate it poorly.
        """
        cubes = [(influence[:, MACRO_F1] ** 3).sum() for influence in self.influences[:2]]
        below, above = _JOHNSON * np.array([-min(0, *cubes), max(0, *cubes)]) / variance
        return self.cluster_step + float(below), self.cluster_step + float(above)


def measure_spread(test: HeldOut, predictions: Ints, controls: Ints | None = None) -> Spread:
    """Of `predictions` [item], less the mean of `controls` [probe, item] if they are given."""
    sides = [predictions[None]] if controls is None else [predictions[None], controls]
    return Spread(
        [cluster_influence(way, predictions, controls) for way in test.ways],
        np.mean([_item_steps(test, side) for side in sides], axis=0),
        _cluster_step(test, [(side != test.labels).mean(axis=0) for side in sides]),
        len(predictions),
    )


def control_variance(metrics: Floats) -> Floats:
    """What the luck of drawing these controls [probe, metric] adds to their mean's variance."""
    return metrics.var(axis=0, ddof=1) / len(metrics) if len(metrics) > 1 else 0 * metrics[0]


def reach(test: HeldOut, variance: Floats, of_controls: Floats, controls: int) -> Floats:
    """t · SE for a sum of two variances, each with its own t (Banerjee, 1961).

    Welch's pooled degrees of freedom miss 5 to 6% in each tail when there are two controls.
    """
    by_clusters = t_quantile(test.coarsest.clusters - 1) ** 2 * variance
    return np.sqrt(by_clusters + t_quantile(max(controls - 1, 1)) ** 2 * of_controls)


def bounded(low: float, high: float, least: float = -1.0) -> tuple[float, float]:
    """An interval cut to what is possible: [−1, 1] for a difference, or from `least`."""
    return max(float(low), least), min(float(high), 1.0)


def _item_steps(test: HeldOut, predictions: Ints) -> Floats:
    count = len(test.classes)
    tally = np.bincount(test.outcomes(predictions).ravel(), minlength=2 * count + 1)
    hits, strays = tally[:-1].reshape(2, count) / len(predictions)
    predicted, support = hits + strays, test.class_sizes
    f1 = 2 * hits / (predicted + support)
    return np.array([1 / (predicted + 1), 1 / (support + 1), (2 - f1) / (predicted + support + 1)])


def _cluster_step(test: HeldOut, errors: list[Floats]) -> float:
    """A continuity correction of one item, times the design effect of the probes' errors.

    One wholly wrong cluster is added to those seen. So where errors are too rare to show how
    they go together, as near the ceiling, the step is a whole cluster.
    """
    items = len(test.labels)
    centred = [error - error.mean() for error in errors]
    alone = np.mean([(error**2).sum() for error in centred])
    together = max(
        np.mean([(way.cluster_sums(error) ** 2).sum() for error in centred])
        for way in test.ways[:2]
    )
    size = items / test.coarsest.clusters
    return float(max(1, (together + size**2) / (alone + size)) / items)
