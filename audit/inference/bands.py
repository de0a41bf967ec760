"""Statements about a whole curve that all hold at once, 95 times in 100. See docs/contrast.md.

Each is made of the usual intervals at a stricter level. How much stricter is found by drawing
normal errors that are correlated as the estimates are, and looking at the largest (max-t).
"""

import numpy as np
from scipy import special

from wazn.audit.inference.estimates import Estimates
from wazn.packages.arrays import Floats
from wazn.packages.report.findings import ALPHA

DRAWS = 3_999

_DOUBT = 8
"""Few clusters overstate how alike estimates are, so this many with no likeness are added."""


def simultaneous_band(estimates: Estimates, rng: np.random.Generator, draws: int = DRAWS) -> Floats:
    """[estimate, (low, high)]: intervals that cover all the true values at once."""
    covariance = _covariance(estimates)
    largest = np.abs(_errors(covariance, draws, rng) / np.sqrt(covariance.diagonal())[:, None])
    tail = _tail(largest[estimates.variance > 0].max(axis=0, initial=0))
    return estimates.intervals(tail, _variance_of_peers(estimates))


def best_set(estimates: Estimates, rng: np.random.Generator, draws: int = DRAWS) -> list[int]:
    """The estimates that no other is shown to beat. It holds every one that is truly the highest.

    Each round drops those that are beaten, and the next allows only for the rest (Romano and
    Wolf's step-down).
    """
    covariance = _covariance(estimates)
    errors, variances = _errors(covariance, draws, rng), covariance.diagonal()
    scales = np.sqrt(variances + variances[:, None] - 2 * covariance + np.eye(len(variances)))
    sides = zip(errors, scales, strict=True)
    worst = np.array([((errors - mine) / scale[:, None]).max(axis=0) for mine, scale in sides])
    ahead, behind = np.nonzero(estimates.values[:, None] > estimates.values)
    leads, kept = estimates.differences(ahead, behind), set(range(len(variances)))
    while True:
        lows = leads.intervals(_tail(worst[sorted(kept)].max(axis=0)))[:, 0]
        if kept.isdisjoint(beaten := behind[lows > 0].tolist()):
            return sorted(kept)
        kept.difference_update(beaten)


def _variance_of_peers(estimates: Estimates) -> Floats:
    """For each estimate that varies at all, the mean over those whose intervals meet its own.

    Among many probes, one will happen to miss no large cluster. Its score is then too high and its
    variance too low, and without this floor a band on 50 roots covers only 90% of the time.
    """
    low, high = estimates.intervals().T
    peers = (low[:, None] <= high) & (low <= high[:, None])
    return (estimates.variance > 0) * (peers @ estimates.variance) / peers.sum(axis=1)


def _covariance(estimates: Estimates) -> Floats:
    """Only its pattern matters, which sets the level. It is positive definite."""
    ways = estimates.influences[:2]
    seen = np.mean([influence.T @ influence for influence in ways], axis=0)
    clusters = min(map(len, ways))
    variances = seen.diagonal() * _DOUBT / clusters + estimates.allowance
    return seen + np.diag(np.where(variances > 0, variances, variances.max() or 1))


def _errors(covariance: Floats, draws: int, rng: np.random.Generator) -> Floats:
    """[estimate, draw]. Cholesky's factor is unique, so any processor gives the same draws."""
    return np.linalg.cholesky(covariance) @ rng.standard_normal((len(covariance), draws))


def _tail(largest: Floats) -> float:
    """The level of one end at which the largest error is too large one time in 20."""
    rank = int((1 - 2 * ALPHA) * (len(largest) + 1)) - 1
    return min(ALPHA, float(special.ndtr(-np.partition(largest, rank)[rank])))
