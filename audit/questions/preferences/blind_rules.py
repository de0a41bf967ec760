"""What a sceptic would try: ways to choose between two sentences that know no grammar.

Each gives every pair a score: 1 if it picks the good sentence, 0 if the bad, or the chance of it.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from wazn.packages.arrays import Floats
from wazn.packages.report.findings.scoring import ScoredPairs
from wazn.packages.spelling.differences import as_read, changed_letters
from wazn.packages.spelling.keys import strip_diacritics

CHANCE, SHORTER, NO_CONTEXT, TASTE = "chance", "shorter", "no-context", "taste"


def choices(good: Sequence[float], bad: Sequence[float]) -> Floats:
    """For choosing the higher. A tie is a toss of a coin."""
    return (np.sign(np.subtract(good, bad, dtype=float)) + 1) / 2


def blind_scores(pairs: ScoredPairs) -> dict[str, Floats]:
    good, bad = ([-len(as_read(text)) for text in side] for side in (pairs.good, pairs.bad))
    return {
        CHANCE: np.full(len(good), 0.5),
        SHORTER: choices(good, bad),
        NO_CONTEXT: choices(pairs.good_alone, pairs.bad_alone),
        TASTE: taste(pairs, choices(pairs.good_logprob, pairs.bad_logprob)),
    }


def taste(pairs: ScoredPairs, chosen: Floats) -> Floats:
    """What a model would score if its choices were dealt at random among pairs with one change.

    Of all the pairs that differ by ة, say it picks the form with ة in 80%. Then a pair that needs ة
    scores 0.8, and one that needs none 0.2. So a model gains nothing by liking one form, however
    often that form is the right one. This is the expectation in Mantel and Haenszel's test.

    A change that only one group makes shows no taste, and scores a half.
    """
    rows_of: dict[tuple[str, ...], list[int]] = defaultdict(list)
    needs_first = np.empty(len(chosen), bool)
    for row, sentences in enumerate(zip(pairs.good, pairs.bad, strict=True)):
        change = _change(*sentences)
        rows_of[tuple(sorted(change))].append(row)
        needs_first[row] = change[0] < change[1]
    picks_first = np.where(needs_first, chosen, 1 - chosen)
    scores = np.full(len(chosen), 0.5)
    for rows in rows_of.values():
        if len({pairs.group[row] for row in rows}) > 1:
            liking = picks_first[rows].mean()
            scores[rows] = np.where(needs_first[rows], liking, 1 - liking)
    return scores


def _change(good: str, bad: str) -> tuple[str, str]:
    """Vowel signs count only where nothing else differs, or each word would be its own change."""
    letters = changed_letters(strip_diacritics(good), strip_diacritics(bad))
    return letters if any(letters) else changed_letters(good, bad)
