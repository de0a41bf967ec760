"""Say before the capture roughly what gain a set of words will be able to show."""

import logging
import math
from collections import Counter
from collections.abc import Sequence

from wazn.packages.splits.names import FOLDS, MOST_FOLDED_ITEMS
from wazn.packages.tables.table import Table

_DISAGREEMENT = 0.1
"""The share of words that one of two probes gets right and the other wrong."""
_ERRORS = 2.8
"""A gain of this many standard errors is found four times in five, by a 95% interval."""
_FOLDS_WIDENING = 1.25
"""Each fold is in the others' training sets, so their errors go together."""
_SPARE_WORDS = 3
"""An audit's intervals allow for about this many more disagreements than it saw."""
_HOPELESS = 50

log = logging.getLogger(__name__)


def detectable_points(labels: Sequence[str], in_folds: bool) -> float:
    """The gain in macro-F1 that words with these labels show (see docs/reference/build.md).

    Macro-F1 counts the classes equally, so the words are worth K² / Σ 1/nₖ in equal classes.
    """
    sizes = Counter(labels).values()
    worth = len(sizes) ** 2 / math.fsum(1 / size for size in sizes)
    error = math.sqrt(_DISAGREEMENT / worth) * (_FOLDS_WIDENING if in_folds else 1)
    return 100 * (_ERRORS * error + _SPARE_WORDS / worth)


def forecast(items: Table, target: str, split_made_by: str) -> None:
    """Log the forecast, if the items have the target."""
    pairs = [pair for pair in zip(items.get(target), items["split"], strict=True) if pair[0]]
    in_folds = split_made_by == "wazn" and len(pairs) <= MOST_FOLDED_ITEMS
    labels = [label for label, split in pairs if in_folds or split == "test"]
    if len(sizes := Counter(labels)) < 2:
        return
    points = detectable_points(labels, in_folds)
    tested = f"tested in {FOLDS} folds" if in_folds else "in test"
    gain = f"roughly {points:.0f} points" if points >= 1.5 else "roughly 1 point"
    if points > _HOPELESS:
        outlook = f"are too few to show any gain on {target}"
    else:
        outlook = f"can show a gain on {target} of {gain} or more, such as over the spelling"
    rarest, size = min(sizes.items(), key=lambda pair: (pair[1], pair[0]))
    if 4 * size * len(sizes) < len(labels):
        advice = f"Rare classes set that limit: {rarest} has {size:,}."
    else:
        advice = "Four times as many would about halve that limit."
    log.info("These %s words, %s, %s. %s", f"{len(labels):,}", tested, outlook, advice)
