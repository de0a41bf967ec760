"""Is the selected probe better than its controls, on new roots? See docs/methods.md."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from wazn.audit.inference.resampling import (
    TIE,
    bootstrap_weights,
    jackknife_variance,
    swap_test,
    t_quantile,
)
from wazn.audit.inference.scoring import ACCURACY, MACRO_F1, HeldOut
from wazn.packages.arrays import Floats, Ints
from wazn.reports.findings import Bootstrap, Change, ClassChange, Comparison, CrossCheck, Gain

ALPHA = 0.025
POWER = 0.8

ControlKind = Literal["all", "sampled", "fixed"]
"""All groups, the selected among them; a random sample of groups; or particular rivals."""


def estimate_gain(
    test: HeldOut,
    selected: Ints,
    controls: Ints,
    kind: ControlKind,
    draws: int,
    rng: np.random.Generator,
) -> Gain:
    """Test Δ, the macro-F1 of `selected` [item] less the mean of `controls` [probe, item]."""
    own, others = test.metrics(selected[None])[0, MACRO_F1], test.metrics(controls)
    scores = others[:, MACRO_F1]
    variance = jackknife_variance(test, selected, controls) + _sampling_variance(others, kind)
    delta, error = float(own - scores.mean()), float(np.sqrt(variance[MACRO_F1]))
    t = t_quantile(test.clusters - 1)
    pool = controls if kind == "all" else np.vstack([selected, controls])
    as_good = int((scores >= own - TIE).sum()) + len(pool) - len(controls)
    return Gain(
        delta=delta,
        standard_error=error,
        interval=(delta - t * error, delta + t * error),
        p_swap=swap_test(test, selected, pool, draws, rng),
        p_rank=as_good / len(pool),
        p_rank_floor=1 / len(pool),
        detectable=detectable_gain(error, test.clusters - 1),
    )


def detectable_gain(standard_error: float, freedom: int) -> float:
    """The true gain that one test at the level `ALPHA` finds with probability `POWER`."""
    return (t_quantile(freedom, 1 - ALPHA) + t_quantile(freedom, POWER)) * standard_error


def bootstrap_changes(
    test: HeldOut,
    selected: Ints,
    controls: Ints,
    kind: ControlKind,
    names: Sequence[str],
    draws: int,
    rng: np.random.Generator,
) -> Bootstrap:
    """Cluster-bootstrap intervals for the change in every metric. `names` names the labels."""
    others = test.metrics(controls)
    delta = test.metrics(selected[None])[0] - others.mean(axis=0)
    weights = bootstrap_weights(test.clusters, draws, rng)
    values = test.reweighted(selected[None], weights, exact=False)
    values -= test.reweighted(controls, weights, exact=False)
    variance = values.var(axis=0, ddof=1) + _sampling_variance(others, kind)
    half = t_quantile(test.clusters - 1) * np.sqrt(variance)
    low, high = np.quantile(values, [ALPHA, 1 - ALPHA], axis=0)
    changes = [
        Change(d, (d - h, d + h), (lo, hi))
        for d, h, lo, hi in np.column_stack([delta, half, low, high]).tolist()
    ]
    count = len(test.classes)
    return Bootstrap(
        draws=draws,
        draws_missing_a_class=int((weights @ test.support == 0).any(axis=1).sum()),
        macro_f1=changes[MACRO_F1],
        accuracy=changes[ACCURACY],
        classes=[
            ClassChange(names[label], int((test.truth == c).sum()), *changes[2 + c :: count])
            for c, label in enumerate(test.classes)
        ],
    )


def cross_check(test: HeldOut, selected: Ints, controls: Ints) -> CrossCheck:
    """The change in accuracy by another road: statsmodels' cluster-robust least squares."""
    gain = (selected == test.labels) - (controls == test.labels).mean(axis=0)
    return CrossCheck(*clustered_fit(gain, np.ones((len(gain), 1)), test.cluster))


def clustered_fit(
    values: Floats, design: Floats, clusters: ArrayLike
) -> tuple[float, tuple[float, float], float | None]:
    """The first coefficient, its 95% interval, and its two-sided p unless the fit is exact."""
    from statsmodels.regression.linear_model import OLS

    groups = np.unique(clusters, return_inverse=True)[1]
    with np.errstate(divide="ignore", invalid="ignore"):
        fit = OLS(values, design).fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)
        estimate = round(float(fit.params[0]), 14) + 0.0
        if not fit.bse[0] > 1e-12:
            return estimate, (estimate, estimate), None
    low, high = fit.conf_int()[0].tolist()
    return estimate, (low, high), float(fit.pvalues[0])


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment."""
    from statsmodels.stats.multitest import multipletests

    return multipletests(p_values, method="holm")[1].tolist() if p_values else []


def verdict(p_holm: float, interval: tuple[float, float], margin: float) -> str:
    """Both tests must agree, since the swap test alone errs when controls are nearly alike."""
    if p_holm <= ALPHA and interval[0] > 0:
        return "supported"
    return "not-supported" if interval[1] < margin else "inconclusive"


def judge_family(family: Sequence[Comparison], margin: float) -> list[Comparison]:
    """Adjust the comparisons' p-values together, and give each its verdict."""
    return [
        replace(one, p_holm=p, verdict=verdict(p, one.gain.interval, margin))
        for one, p in zip(family, holm([one.gain.p_swap for one in family]), strict=True)
    ]


def _sampling_variance(metrics: Floats, kind: ControlKind) -> Floats | float:
    """What the luck of drawing these controls adds to the variance of their mean."""
    sampled = kind == "sampled" and len(metrics) > 1
    return metrics.var(axis=0, ddof=1) / len(metrics) if sampled else 0.0
