"""Least squares, with statsmodels' cluster-robust standard errors."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from wazn.audit.inference.resampling import t_quantile
from wazn.audit.inference.scoring import HeldOut
from wazn.packages.arrays import Floats, Ints
from wazn.packages.report.findings import ALPHA, CrossCheck, Interval

_NO_ERROR = 1e-12


def cross_check(test: HeldOut, selected: Ints, controls: Ints) -> CrossCheck:
    """The change in accuracy by another road, with none of our allowances."""
    gain = (selected == test.labels) - (controls == test.labels).mean(axis=0)
    groupings = [way.cluster for way in test.ways[:2]]
    if test.crossing:
        groupings.append(np.column_stack(groupings))
    estimate, error = max(_fit(gain, np.ones((len(gain), 1)), groups) for groups in groupings)
    return CrossCheck(*_conclude(estimate, error, test.coarsest.clusters, (-1.0, 1.0)))


def clustered_fit(
    values: Floats, design: Floats, clusters: ArrayLike, possible: Interval | None = None
) -> tuple[float, Interval, float | None]:
    """The first coefficient, its 95% interval, and its two-sided p unless the fit is exact.

    `possible` is the coefficient's range. With it, even an exact fit's interval has a width.
    """
    groups = np.unique(clusters, return_inverse=True)[1]
    return _conclude(*_fit(values, design, groups), int(groups.max()) + 1, possible)


def _fit(values: Floats, design: Floats, groups: Ints) -> tuple[float, float]:
    """The first coefficient and its standard error, which is 0 where there is none."""
    # statsmodels' own OLS would take half a second longer to import.
    from statsmodels.stats.sandwich_covariance import cov_cluster, cov_cluster_2groups

    inverse = np.linalg.pinv(design)
    coefficients = inverse @ values
    estimate = round(float(coefficients[0]), 14) + 0.0
    if not groups.max(axis=0).all():
        return estimate, 0.0
    sandwich = design * (values - design @ coefficients)[:, None], inverse @ inverse.T
    two_way = groups.ndim == 2
    covariance = (
        cov_cluster_2groups(sandwich, groups)[0] if two_way else cov_cluster(sandwich, groups)
    )
    error = max(float(covariance[0, 0]), 0.0) ** 0.5
    return estimate, error if error > _NO_ERROR else 0.0


def _conclude(
    estimate: float, error: float, clusters: int, possible: Interval | None
) -> tuple[float, Interval, float | None]:
    if error and clusters > 1:
        half = t_quantile(clusters - 1) * error
        least, most = possible or (-np.inf, np.inf)
        p = 2 * float(special.stdtr(clusters - 1, -abs(estimate) / error))
        return estimate, (max(estimate - half, least), min(estimate + half, most)), p
    # Every cluster agrees, which leaves room for this share of clusters that don't.
    unseen = 1 - ALPHA ** (1 / clusters)
    low, high = (estimate + unseen * (end - estimate) for end in possible or (estimate, estimate))
    return estimate, (low, high), None
