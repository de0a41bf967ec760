"""Many estimates from one clustered sample, such as a curve, and how they err together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from wazn.audit.inference import intervals
from wazn.audit.inference.resampling import influence, influence_variance, t_quantile, two_way
from wazn.audit.inference.scoring import MACRO_F1, HeldOut
from wazn.packages.arrays import Floats, Ints
from wazn.packages.report.findings import ALPHA


@dataclass(frozen=True)
class Estimates:
    """Every array's last axis runs over the estimates. intervals.py explains the terms."""

    values: Floats
    influences: Sequence[Floats]
    """[cluster, estimate], for one way of clustering or for each of a `HeldOut`'s three."""
    allowance: Floats
    step: Floats

    @classmethod
    def of_probes(cls, test: HeldOut, predictions: Ints) -> Self:
        """The macro-F1 of each of `predictions` [probe, item]."""
        return cls(
            test.metrics(predictions)[:, MACRO_F1],
            [influence(way, way.macro_f1_leaving_one_out(predictions)) for way in test.ways],
            intervals.macro_f1_allowance(intervals.item_steps(test, predictions[:, None])),
            intervals.cluster_step(test, (predictions != test.labels)[:, None].astype(float)),
        )

    @classmethod
    def of_means(cls, values: Floats, clusters: ArrayLike, per: Floats | None = None) -> Self:
        """The mean of each column of `values` [item, estimate], or its ratio to that of `per`.

        `per` [item] must not sum to zero, with or without any one cluster.
        """
        cluster = np.unique(clusters, return_inverse=True)[1]
        below = np.bincount(cluster, per)[:, None]
        above = np.zeros((len(below), values.shape[1]))
        np.add.at(above, cluster, values)
        # One cluster leaves nothing, and no degree of freedom either.
        left_out = (above.sum(axis=0) - above) / (below.sum() - below if len(below) > 1 else 1)
        none = np.zeros(values.shape[1])
        return cls(above.sum(axis=0) / below.sum(), [left_out.mean(axis=0) - left_out], none, none)

    @classmethod
    def of_items(cls, test: HeldOut, values: Floats) -> Self:
        """The mean of each column of `values` [item, estimate], over a test set."""
        by_way = [cls.of_means(values, way.cluster) for way in test.ways]
        return replace(by_way[0], influences=[test.widening * e.influences[0] for e in by_way])

    @cached_property
    def variance(self) -> Floats:
        return two_way(list(map(influence_variance, self.influences))) + self.allowance

    def intervals(self, tail: float = ALPHA, floor: Floats | float = 0.0) -> Floats:
        """[estimate, (low, high)], each end of which errs with at most the chance `tail`.

        The allowance grows with z² at stricter levels, as Agresti and Coull's added items do.
        `floor` is the least variance to assume.
        """
        freedom = min(map(len, self.influences[:2])) - 1
        if not freedom:
            return np.tile([-np.inf, np.inf], (len(self.values), 1))
        added = self.allowance * ((special.ndtri(tail) / special.ndtri(ALPHA)) ** 2 - 1)
        error = np.sqrt(np.maximum(self.variance, floor) + added)
        half = t_quantile(freedom, 1 - tail) * error + self.step
        below, above = intervals.skew(self.influences, self.variance, tail)
        return np.column_stack([self.values - half - below, self.values + half + above])

    def p_beyond(self, bound: float, side: int) -> Floats:
        """That each value lies above (0) or below (1) the bound, as far as its interval says.

        It is never less than the chance that every group falls on that side by luck.
        """
        groups, error = len(self.influences[0]), np.sqrt(self.variance)
        if groups == 1:
            return np.ones(len(self.values))
        end = self.intervals()[:, side]
        distance = (bound - end if side else end - bound) + t_quantile(groups - 1) * error
        t = distance / np.maximum(error, np.finfo(np.float32).tiny)
        return np.maximum(special.stdtr(groups - 1, -t), 0.5**groups)

    def differences(self, first: Ints, second: Ints) -> Self:
        """The estimates at `first`, each less that at `second`."""
        return type(self)(
            self.values[first] - self.values[second],
            [pulls[:, first] - pulls[:, second] for pulls in self.influences],
            (self.allowance[first] + self.allowance[second]) / 2,
            np.maximum(self.step[first], self.step[second]),
        )
