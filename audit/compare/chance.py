"""Whether a column has anything to do with the true labels."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

BEYOND_CHANCE = 3
"""In standard deviations."""


def lead_over_chance(
    answers: Sequence[str], truth: Sequence[str], rows: slice = slice(None)
) -> float:
    """How many more of these rows are right than if the answers were shuffled, in SDs.

    It is infinite if no shuffle would change anything, as for a constant answer.
    """
    counts = Counter(answers)
    chance = np.array([counts[label] for label in truth[rows]]) / len(answers)
    right = sum(answer == label for answer, label in zip(answers[rows], truth[rows], strict=True))
    variance = chance @ (1 - chance)
    return float((right - chance.sum()) / np.sqrt(variance)) if variance else np.inf


def is_reordering(cells: Sequence[str], original: Sequence[str]) -> bool:
    """Whether two columns hold the same values, with more of them moved than a few slips would."""
    moved = sum(cell != other for cell, other in zip(cells, original, strict=True))
    return 20 * moved > len(cells) and Counter(cells) == Counter(original)
