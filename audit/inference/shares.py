"""How often something holds, among items that come in groups."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from wazn.audit.inference.regression import clustered_fit
from wazn.packages.arrays import Floats
from wazn.packages.report.findings import Interval


def clustered_share(values: Floats, groups: NDArray[np.str_]) -> tuple[float, Interval]:
    """Their mean, with Wilson's interval at the effective sample size.

    Unlike the usual interval, it keeps a width at 0% and 100%.
    """
    from statsmodels.stats.proportion import proportion_confint

    _, (low, high), _ = clustered_fit(values, np.ones((len(values), 1)), groups)
    mean, size = float(values.mean()), float(len(set(groups)))
    if high - low > 1e-12:
        size = min(len(values), mean * (1 - mean) * (2 * 1.96 / (high - low)) ** 2)
    low, high = proportion_confint(mean * size, size, method="wilson")
    return mean, (max(float(low), 0.0), min(float(high), 1.0))


def sign_test(values: Floats, groups: NDArray[np.str_]) -> float:
    """The exact one-sided p that a group's sum is above zero no more often than below."""
    balance = np.bincount(np.unique(groups, return_inverse=True)[1], values).round(9)
    ahead, behind = int((balance > 0).sum()), int((balance < 0).sum())
    return float(special.bdtr(behind, ahead + behind, 0.5)) if ahead else 1.0
