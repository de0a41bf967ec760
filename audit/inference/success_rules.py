"""How often a declared rule of success is met by luck."""

import numpy as np

_SIMULATIONS = 400_000


def false_positive_rate(controls: int, beats: int, above_mean: bool) -> float:
    """For a rule that the selected beat so many of the controls, and perhaps their mean.

    The selected and the controls are taken to be one normal population.
    """
    if not above_mean:
        return max(0, controls + 1 - beats) / (controls + 1)
    # Each of a draw's scores plays the selected in turn.
    draws = max(2_000, _SIMULATIONS // (controls + 1))
    scores = np.sort(np.random.default_rng(0).standard_normal((draws, controls + 1)))
    above = scores > scores.mean(axis=1, keepdims=True)
    return float(above[:, beats:].sum() / above.size)
