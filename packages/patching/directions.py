"""The direction in which two kinds of word differ, and the two things that could pass for it.

States here are [side, pair, width], where the sides are the base and the source.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wazn.packages.arrays import Floats, Ints
from wazn.packages.patching.leace import Eraser, EraserFitter

_TOLD_BY_LENGTH = 0.9
"""If length explains this share of which side a word is on, the two can't be told apart."""


class DirectionFitter:
    """An eraser of the side writes along the mean difference, and reads as a ridge probe does."""

    def __init__(self, states: Floats, groups: ArrayLike) -> None:
        self._fitter = EraserFitter(np.vstack(list(states)))
        self._group = np.tile(np.unique(groups, return_inverse=True)[1], 2)
        self._sides = np.repeat([0, 1], states.shape[1])
        eraser = self._fitter.fit(self._sides, rank=1)
        self._middle, difference = eraser.mean, (states[1] - states[0]).mean(axis=0)
        self.directions = {
            method: _unit(vector if vector @ difference > 0 else -vector)
            for method, vector in _vectors(eraser).items()
        }
        """By method, each of length 1 and pointing towards the source."""

    def reads_rightly(self, states: Floats) -> Floats:
        """For each pair, the share of its two words whose side the probe tells."""
        base, source = (states - self._middle) @ self.directions["probe"]
        return np.mean([base < 0, source > 0], axis=0)

    def shuffled(self, method: str, rng: np.random.Generator) -> Floats:
        """As learnt with the sides of half the groups exchanged, less the true direction."""
        exchanged = rng.permutation(self._group.max() + 1) % 2
        eraser = self._fitter.fit(self._sides ^ exchanged[self._group], [self._sides], rank=1)
        vector, true = _vectors(eraser)[method], self.directions[method]
        # Its sign would otherwise depend on the library that factors the matrix.
        vector = vector * np.sign(vector[np.abs(vector).argmax()]) * rng.choice([-1, 1])
        return _unit(vector - (vector @ true) * true)


def length_differences(states: Floats, lengths: Ints, train: NDArray[np.bool_]) -> Floats:
    """[pair, width]: the source's state less the base's, as their lengths alone predict it.

    `lengths` is [side, pair, measure]. A straight line is fitted first, which also reaches lengths
    that train lacks, and then a step at each length that it has. Both are fitted beside a term for
    the side, unless length all but tells the side, and so gets all the credit.
    """
    line, stairs = np.dstack([np.ones(lengths.shape[:2]), lengths]), _stairs(lengths, train)
    beside = [] if length_tells_the_side(lengths, train) else [np.repeat([0, 1], train.sum())]
    left, predicted = np.vstack(list(states[:, train])), np.zeros(states.shape[1:])
    for design in (line, stairs):
        fitted, terms = np.vstack(list(design[:, train])), design.shape[-1]
        weights = np.linalg.lstsq(np.column_stack([fitted, *beside]), left)[0][:terms]
        predicted += (design[1] - design[0]) @ weights
        left = left - fitted @ weights
    return predicted


def length_tells_the_side(lengths: Ints, train: NDArray[np.bool_]) -> bool:
    sides = np.repeat([0.0, 1.0], train.sum())
    design = np.vstack(list(_stairs(lengths, train)[:, train]))
    untold = sides - design @ np.linalg.lstsq(design, sides)[0]
    return bool(untold.var() <= (1 - _TOLD_BY_LENGTH) * sides.var())


def _stairs(lengths: Ints, train: NDArray[np.bool_]) -> Floats:
    """[side, pair, step]: whether a word reaches each length that train has."""
    steps = [
        lengths[..., measure] >= least
        for measure in range(lengths.shape[-1])
        for least in np.unique(lengths[:, train, measure])
    ]
    return np.dstack(steps).astype(float)


def _vectors(eraser: Eraser) -> dict[str, Floats]:
    return {"mean": eraser.write[:, 0], "probe": eraser.read[:, 0]}


def _unit(vector: Floats) -> Floats:
    return vector / (np.linalg.norm(vector) or 1)
