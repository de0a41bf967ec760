"""Scores of two kinds of item, weighted so that both have the same mix of classes.

Macro-F1 depends on how common each class is, so a change of mix alone would pass for a drop.
"""

import numpy as np
from numpy.typing import NDArray

from wazn.audit.inference.estimates import Estimates
from wazn.audit.inference.intervals import cluster_step
from wazn.audit.inference.resampling import influence
from wazn.audit.inference.scoring import HeldOut
from wazn.packages.arrays import Floats, Ints

_TINY = 1e-12


def weights_for_one_mix(test: HeldOut, sides: list[NDArray[np.bool_]]) -> list[Floats]:
    """For each side, its items' weights, and 0 for the others. Each side must have every class.

    The mix is the mean of the sides' own.
    """
    shares = [np.bincount(test.truth[side]) / side.sum() for side in sides]
    mix = np.mean(shares, axis=0)
    return [side * (mix / own)[test.truth] for side, own in zip(sides, shares, strict=True)]


def weighted_scores(test: HeldOut, predictions: Ints, weights: Floats) -> Estimates:
    """The macro-F1 of each of `predictions` [probe, item], when the items have these weights."""
    is_true = test.classes[:, None] == test.labels
    one_item = (is_true * weights).max(axis=1)
    values, allowances = [], []
    left_out: list[list[Floats]] = [[] for _ in test.ways]
    for answers in predictions:
        is_said = test.classes[:, None] == answers
        # F1 is twice the hits, over the class's items and the predictions of it.
        parts = np.array([2 * (is_true & is_said), is_true.astype(int) + is_said]) * weights
        top, bottom = totals = parts.sum(axis=2)
        values.append(np.mean(top / bottom))
        steps = (2 - top / bottom) * one_item / (bottom + one_item)
        allowances.append((steps**2).sum() / len(steps) ** 2)
        for way, scores in zip(test.ways, left_out, strict=True):
            top, bottom = totals[:, :, None] - way.cluster_sums(parts)
            scores.append(np.mean(top / np.maximum(bottom, _TINY), axis=0))
    side = weights > 0
    errors = (predictions != test.labels)[:, None, side].astype(float)
    return Estimates(
        np.array(values),
        [influence(way, np.array(s).T) for way, s in zip(test.ways, left_out, strict=True)],
        np.array(allowances),
        cluster_step(HeldOut(test.labels[side], test.cluster[side]), errors),
    )


def less(first: Estimates, second: Estimates) -> Estimates:
    """The differences of scores on different items, which may share clusters."""
    return Estimates(
        first.values - second.values,
        [a - b for a, b in zip(first.influences, second.influences, strict=True)],
        first.allowance + second.allowance,
        np.maximum(first.step, second.step),
    )
