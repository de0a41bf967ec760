"""The linear algebra that erasing a concept and swapping a direction share."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from wazn.packages.arrays import Floats


def indicators(labels: ArrayLike) -> Floats:
    """[item, class]: 1 where the item has the class, and otherwise 0."""
    classes, codes = np.unique(labels, return_inverse=True)
    return np.eye(len(classes))[codes]


def unexplained(values: Floats, by: Sequence[ArrayLike] = ()) -> Floats:
    """`values` [item, ...] with their mean and some labellings regressed out."""
    design = np.hstack([np.ones((len(values), 1)), *map(indicators, by)])
    return values - design @ np.linalg.lstsq(design, values)[0]


def as_long_as(step: Floats, other: Floats) -> Floats:
    """A control's step, stretched so that it moves a state as far as the real one does."""
    length = np.linalg.norm(step)
    return step * (np.linalg.norm(other) / length) if length else step
