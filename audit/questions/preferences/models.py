"""Is one model right more often than another, on the same pairs?"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from wazn.audit.inference.contrasts import difference, judge_contrasts, swaps_for
from wazn.audit.inference.pairing import merged_groups
from wazn.audit.inference.scoring import ACCURACY, HeldOut
from wazn.audit.questions.conditions import UNPAIRED
from wazn.audit.settings import InferenceSettings
from wazn.packages.arrays import Ints
from wazn.packages.errors import first_few
from wazn.packages.report.findings import Contrast, Findings, Notice
from wazn.packages.report.findings.scoring import PREFERENCE, ScoredPairs
from wazn.packages.tables.table import Table


def contrast_models(scored: Sequence[ScoredPairs], settings: InferenceSettings) -> Findings:
    """Every two bundles that have the same pairs, in whatever order."""
    couples = list(combinations(scored, 2))
    alike = [(a, b) for a, b in couples if sorted(_sentences(a)) == sorted(_sentences(b))]
    draws, family = swaps_for(len(alike), settings.draws), []
    for a, b in alike:
        (first, first_groups), (second, second_groups) = _in_order(a), _in_order(b)
        groups = merged_groups([first_groups, second_groups])
        test = HeldOut(np.zeros(len(groups), int), groups, metric=ACCURACY)
        gain = difference(test, first, second, (), draws, settings.rng("contrast preference"))
        family.append(Contrast(a.bundle, b.bundle, PREFERENCE, "accuracy", gain))
    found = Findings(contrasts=judge_contrasts(family, settings.margin))
    apart = [
        f"{a.bundle} and {b.bundle}"
        for a, b in couples
        if (a, b) not in alike and not set(a.good).isdisjoint(b.good)
    ]
    if apart:
        message = (
            f"These bundles share only some of their pairs, so are not contrasted: "
            f"{first_few(apart)}. Score the same table with each model."
        )
        found.warnings.append(Notice(UNPAIRED[0], message))
    return found


def _sentences(pairs: ScoredPairs) -> list[tuple[str, str]]:
    return list(zip(pairs.good, pairs.bad, strict=True))


def _in_order(pairs: ScoredPairs) -> tuple[Ints, Table]:
    """0 for each pair that the model gets right and 1 for the others, and the pairs' groups."""
    order = sorted(range(len(pairs.good)), key=_sentences(pairs).__getitem__)
    is_wrong = np.less_equal(pairs.good_logprob, pairs.bad_logprob)
    return is_wrong[order].astype(int), Table({"group": pairs.group}).take(order)
