"""The jackknife and the bootstrap's draws, both over whole clusters."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from wazn.audit.inference.scoring import HeldOut
from wazn.packages.arrays import Floats, Ints

TIE = 1e-12
"""Scores this close are equal: the same fractions may be summed in another order."""

_VALUES_AT_ONCE = 1 << 21


def t_quantile(freedom: float, level: float = 0.975) -> float:
    """Student's t. With no degree of freedom, a number that puts any interval's ends at ±1."""
    return float(special.stdtrit(freedom, level)) if freedom > 0 else 1e12


def jackknife_variance(test: HeldOut, predictions: Ints, controls: Ints | None = None) -> Floats:
    """Delete-one-cluster variance of each metric of a probe, less the controls' mean if given."""
    return two_way(
        [influence_variance(cluster_influence(way, predictions, controls)) for way in test.ways]
    )


def cluster_influence(way: HeldOut, predictions: Ints, controls: Ints | None) -> Floats:
    """How far each cluster pulls each metric, [cluster, metric]."""
    values = way.leaving_one_out(predictions[None])
    if controls is not None:
        values -= way.leaving_one_out(controls)
    return influence(way, values)


def influence(way: HeldOut, left_out: Floats) -> Floats:
    """The same, from any values [cluster, ...] that were computed without each cluster in turn."""
    return way.widening * (left_out.mean(axis=0) - left_out)


def influence_variance(pulls: Floats) -> Floats:
    """The jackknife's variance, from `cluster_influence`."""
    return (len(pulls) - 1) * (pulls**2).mean(axis=0)


def two_way(variances: list[Floats]) -> Floats:
    """Cameron, Gelbach and Miller's (2011) sum, but never less than either way alone."""
    if len(variances) == 1:
        return variances[0]
    by_cluster, by_sentence, by_both = variances
    return np.max([by_cluster + by_sentence - by_both, by_cluster, by_sentence], axis=0)


def bootstrap_weights(clusters: int, draws: int, rng: np.random.Generator) -> Ints:
    """How often each cluster is drawn, [draw, cluster]."""
    parts = []
    for size in blocks(draws, clusters):
        cells = rng.integers(clusters, size=(size, clusters)) + clusters * np.arange(size)[:, None]
        parts.append(np.bincount(cells.ravel(), minlength=cells.size).astype(np.int8))
    return np.concatenate(parts).reshape(draws, clusters)


def blocks(draws: int, width: int) -> Iterator[int]:
    """Sizes that add up to `draws`, so that a block of draws `width` wide stays small."""
    step = max(1, _VALUES_AT_ONCE // width)
    return (min(step, draws - start) for start in range(0, draws, step))
