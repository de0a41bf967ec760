"""95% intervals that keep both tails in small, lumpy test sets. See docs/reference/statistics.md.

Each end lies t · √(jackknife + allowance) + step + skew from the estimate. The jackknife knows only
the disagreements that the test set happens to hold; the other terms stand for those that it lacks.
"""

from collections.abc import Sequence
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
from wazn.packages.report.findings import ALPHA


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

    @cached_property
    def jackknife(self) -> Floats:
        """The variance of each metric."""
        return two_way(self.variances)

    @cached_property
    def allowance(self) -> Floats:
        """The variance of one more disagreement in each class, after Agresti and Min (2005).

        A class that every probe gets wrong, or right, adds nothing to a jackknife.
        """
        steps = self.item_steps
        overall = macro_f1_allowance(steps), steps.shape[1] / (self.items + 1) ** 2
        return np.append(overall, steps**2)

    def corrections(self, variance: float, metric: int = MACRO_F1) -> tuple[float, float]:
        """What widens a metric's interval below and above: the step and the skew."""
        below, above = skew([influence[:, metric] for influence in self.influences], variance)
        return self.cluster_step + float(below), self.cluster_step + float(above)


def measure_spread(test: HeldOut, predictions: Ints, controls: Ints | None = None) -> Spread:
    """Of `predictions` [item], less the mean of `controls` [probe, item] if they are given."""
    sides = [predictions[None]] if controls is None else [predictions[None], controls]
    errors = np.array([(side != test.labels).mean(axis=0) for side in sides])
    return Spread(
        [cluster_influence(way, predictions, controls) for way in test.ways],
        np.mean([item_steps(test, side) for side in sides], axis=0),
        float(cluster_step(test, errors)),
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


def item_steps(test: HeldOut, predictions: Ints) -> Floats:
    """`Spread.item_steps` [..., 3, class], for the mean of predictions [..., probe, item]."""
    count, (*shape, probes, items) = len(test.classes), predictions.shape
    outcomes = test.outcomes(predictions).reshape(-1, probes * items)
    tally = np.array([np.bincount(row, minlength=2 * count + 1) for row in outcomes]) / probes
    hits, support = tally[:, :count], test.class_sizes
    predicted = hits + tally[:, count:-1]
    steps = np.empty((len(tally), 3, count))
    steps[:, 0], steps[:, 1] = 1 / (predicted + 1), 1 / (support + 1)
    steps[:, 2] = (2 - 2 * hits / (predicted + support)) / (predicted + support + 1)
    return steps.reshape(*shape, 3, count)


def macro_f1_allowance(steps: Floats) -> Floats:
    """From `item_steps`."""
    return (steps[..., 2, :] ** 2).sum(axis=-1) / steps.shape[-1] ** 2


def cluster_step(test: HeldOut, errors: Floats) -> Floats:
    """A continuity correction of one item, times the design effect of errors [..., side, item].

    One wholly wrong cluster is added to those seen. So where errors are too rare to show how
    they go together, as near the ceiling, the step is a whole cluster.
    """
    (sides, items), centred = errors.shape[-2:], errors - errors.mean(axis=-1, keepdims=True)
    alone, *together = (
        (parts**2).sum(axis=(-2, -1)) / sides
        for parts in (centred, *(way.cluster_sums(centred) for way in test.ways[:2]))
    )
    size = items / test.coarsest.clusters
    return np.maximum(1, (np.maximum(together[0], together[-1]) + size**2) / (alone + size)) / items


def skew(
    influences: Sequence[Floats], variance: Floats | float, tail: float = ALPHA
) -> tuple[Floats, Floats]:
    """What Johnson's (1978) term adds below and above, from influences [cluster, ...].

    It only ever widens, since a few clusters estimate it poorly.
    """
    cubes = [(influence * influence**2).sum(axis=0) for influence in influences[:2]]
    weight = (2 * special.ndtri(tail) ** 2 + 1) / 6 / np.where(variance, variance, 1)
    least, most = np.minimum(cubes[0], cubes[-1]), np.maximum(cubes[0], cubes[-1])
    return weight * np.maximum(-least, 0), weight * np.maximum(most, 0)
