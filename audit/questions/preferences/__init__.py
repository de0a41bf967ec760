"""Does a model prefer the good sentence of a pair, and for the sake of its grammar?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from wazn.audit.inference.comparison import judge_effects
from wazn.audit.inference.estimates import Estimates
from wazn.audit.inference.intervals import bounded
from wazn.audit.inference.shares import clustered_share, sign_test
from wazn.audit.questions.preferences.blind_rules import (
    CHANCE,
    SHORTER,
    blind_scores,
    choices,
    taste,
)
from wazn.audit.questions.preferences.models import contrast_models
from wazn.audit.settings import InferenceSettings
from wazn.packages.arrays import Floats
from wazn.packages.report.findings import ALPHA, Findings, Verdict
from wazn.packages.report.findings.scoring import BlindRule, Preference, ScoredPairs


def judge_pairs(scored: Sequence[ScoredPairs], settings: InferenceSettings) -> Findings:
    """The conditions of all the bundles are one family, and the contrasts another."""
    family = [row for pairs in scored for row in _preferences(pairs, settings.margin)]
    return replace(contrast_models(scored, settings), preferences=judge_effects(family))


def _preferences(pairs: ScoredPairs, margin: float) -> Iterator[Preference]:
    chosen, rules = choices(pairs.good_logprob, pairs.bad_logprob), blind_scores(pairs)
    right = (chosen == 1).astype(float)
    # What the rules would score beside a model that is always right.
    at_best = [rules[CHANCE], rules[SHORTER], taste(pairs, np.ones(len(right)))]
    conditions = np.array(pairs.condition)
    named = sorted(set(pairs.condition) - {""})
    for condition in [None, *named]:
        rows = np.full(len(right), True) if condition is None else conditions == condition
        groups = np.array(pairs.group)[rows]
        leads = {name: _Lead(right[rows] - rule[rows], groups) for name, rule in rules.items()}
        baselines = [lead.over(name, rules[name][rows]) for name, lead in leads.items()]
        can_pass = all(_Lead(1 - rule[rows], groups).p <= ALPHA for rule in at_best)
        least = min(lead.p_below(margin) for lead in leads.values())
        yield Preference(
            pairs.bundle,
            condition,
            len(groups),
            len(set(groups)),
            int((chosen[rows] == 0.5).sum()),
            *clustered_share(right[rows], groups),
            baselines=baselines,
            p=max(rule.p for rule in baselines),
            p_negligible=min(1.0, least * len(leads)),
            verdict=Verdict.INCONCLUSIVE if can_pass else Verdict.UNTESTABLE,
        )


class _Lead:
    """The mean of each pair's gain over a rule. It allows for two more groups that disagree."""

    def __init__(self, gains: Floats, groups: NDArray[np.str_]) -> None:
        allowance = np.array([2 / (len(set(groups)) + 1) ** 2])
        self._mean = replace(Estimates.of_means(gains[:, None], groups), allowance=allowance)
        self.p = max(float(self._mean.p_beyond(0.0, side=0)[0]), sign_test(gains, groups))

    def p_below(self, bound: float) -> float:
        return float(self._mean.p_beyond(bound, side=1)[0])

    def over(self, name: str, scores: Floats) -> BlindRule:
        interval = bounded(*self._mean.intervals()[0])
        return BlindRule(name, float(scores.mean()), float(self._mean.values[0]), interval, self.p)
