"""Choose the best layers by their scores."""

import numpy as np

from wazn.packages.arrays import Floats
from wazn.packages.report.findings import Fold, LayerSet, ProbeName


def top_layers(scores: Floats, k: int) -> tuple[LayerSet, LayerSet]:
    """The k best layers, the lowest index first among equals; and those tied at the cut, if any."""
    scores = scores.round(12)
    order = np.argsort(-scores, kind="stable")
    cut_in_a_tie = k < len(scores) and scores[order[k]] == scores[order[k - 1]]
    tied = np.flatnonzero(scores == scores[order[k - 1]]).tolist() if cut_in_a_tie else []
    return tuple(sorted(order[:k].tolist())), tuple(tied)


def spread(k: int, layers: int) -> tuple[int, ...]:
    """The middle layer of each of k equal stretches of the model."""
    return tuple((2 * i + 1) * layers // (2 * k) for i in range(k))


def ranking_in(fold: Fold, rank_by: str) -> Floats:
    """Each layer's score in a fold: on `dev`, or its `separation` or `cka`."""
    if rank_by != "dev":
        return np.array(getattr(fold, rank_by))
    return np.array([fold.dev_scores[ProbeName.of([layer])] for layer in range(len(fold.cka))])
