"""The scores of pairs of sentences, as a bundle's /behaviour holds them.

docs/reference/scoring.md specifies them.
"""

import numpy as np

from wazn.packages.arrays import Floats
from wazn.packages.bundle.reader import Bundle
from wazn.packages.errors import InputError

VERSION = 1
"""Of the datasets and their meaning. The provenance states it."""

PAIRS, WUG = "score pairs", "score wug"
"""The names of the two recipes."""
IN_CONTEXT, ALONE = "logprob", "alone_logprob"
"""The datasets: the scores of two sentences, and of the words that differ, with no sentence."""


def is_scored(bundle: Bundle) -> bool:
    """Whether `wazn score` wrote it."""
    return bundle.stated("scoring") is not None


def pair_scores(bundle: Bundle, dataset: str) -> Floats:
    """[item, sentence], in the order of the items."""
    if (version := bundle.stated("scoring", "version")) != VERSION:
        raise InputError(
            f"{bundle.path} holds scores of version {version}, and this wazn reads version "
            f"{VERSION}. Upgrade wazn."
        )
    items, scores = bundle.array("behaviour/item"), bundle.array(f"behaviour/{dataset}")
    if scores.shape != (len(items), 2) or scores.dtype.kind != "f":
        raise InputError(f"{bundle.path}: /behaviour/{dataset} has the wrong type or shape.")
    if not np.array_equal(np.sort(items), np.arange(len(bundle.items))):
        raise InputError(f"{bundle.path}: /behaviour doesn't hold each item once.")
    return scores[np.argsort(items)].astype(float)
