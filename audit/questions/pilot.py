"""A LoRA pilot, by its own declared rule and by our tests."""

import math
from collections.abc import Sequence

import numpy as np

from wazn.audit.inference.resampling import TIE
from wazn.audit.inference.scoring import ACCURACY, MACRO_F1, HeldOut
from wazn.audit.inference.success_rules import false_positive_rate
from wazn.audit.inference.summaries import rival
from wazn.audit.questions.selected import compare_contest
from wazn.audit.questions.task import TaskEvidence
from wazn.audit.settings import InferenceSettings
from wazn.packages.errors import InputError
from wazn.packages.report.findings import Condition, Findings, Pilot, Selection
from wazn.packages.report.findings.evidence import PilotRuns

_EXACT_ORDERS = 50_000


def against_controls(task: TaskEvidence, settings: InferenceSettings) -> Findings:
    """The seeds' predictions are pooled, with all of a root's in one cluster."""
    (contest,), layers = task.stored.contests, _runs(task).conditions[0].layers
    k, selected = len(layers), task.answers(contest[0])
    comparison = compare_contest(task, contest, "sampled", Selection(k, layers), settings)
    rivals = [
        rival(task.about, task.test, k, name, (), selected, answers, settings)
        for name, answers in task.stored.probes.items()
        if name not in contest
    ]
    return Findings(comparisons=[comparison], rivals=rivals)


def apply_rule(task: TaskEvidence) -> Pilot:
    """The rule takes each condition's mean over its seeds."""
    runs, conditions = _runs(task), _conditions(task)
    selected, *controls = (condition for condition in conditions if condition.role != "head-only")
    scores = np.array([control.macro_f1 for control in controls])
    wins = int((scores < selected.macro_f1 - TIE).sum())
    above_mean = bool(selected.macro_f1 > scores.mean() + TIE)
    beats, needs_mean = runs.rule["beats"], runs.rule["above_mean"]
    return Pilot(
        runs.plan_digest,
        runs.model,
        runs.our_choices,
        runs.rule,
        rule_met=wins >= beats and (above_mean or not needs_mean),
        above_mean=above_mean,
        wins=wins,
        controls=len(controls),
        false_positive_rate=false_positive_rate(len(controls), beats, needs_mean),
        conditions=conditions,
        **_agreement([selected, *controls]),
    )


def _runs(task: TaskEvidence) -> PilotRuns:
    if task.evidence.pilot is None:
        raise InputError("Its evidence lacks the pilot's runs.")
    return task.evidence.pilot


def _conditions(task: TaskEvidence) -> list[Condition]:
    runs, stored = _runs(task), task.stored
    truth = stored.truth.reshape(runs.seeds, -1)[0]
    test = HeldOut(truth, stored.items["group"][: len(truth)])
    labels, conditions = [stored.classes[label] for label in test.classes.tolist()], []
    for trained in runs.conditions:
        by_seed = test.metrics(task.answers(trained.name).reshape(runs.seeds, -1))
        mean = by_seed.mean(axis=0).tolist()
        conditions.append(
            Condition(
                trained.name,
                trained.role,
                trained.layers,
                trained.frozen_score,
                accuracy=mean[ACCURACY],
                macro_f1=mean[MACRO_F1],
                macro_f1_by_seed=by_seed[:, MACRO_F1].tolist(),
                class_f1=dict(zip(labels, mean[-len(labels) :], strict=True)),
                train_losses=trained.train_losses,
            )
        )
    return conditions


def _agreement(conditions: Sequence[Condition]) -> dict[str, float | None]:
    """Spearman's correlation of frozen and adapted scores, with a one-sided permutation p."""
    from scipy import stats

    frozen = [c.frozen_score for c in conditions if c.frozen_score is not None]
    adapted = [round(c.macro_f1, 12) for c in conditions]
    if len(frozen) < max(3, len(adapted)) or 1 in (len(set(frozen)), len(set(adapted))):
        return {"rank_correlation": None, "p_rank_correlation": None}
    orders = min(math.factorial(len(frozen)), _EXACT_ORDERS)
    method = stats.PermutationMethod(orders, rng=np.random.default_rng(0))
    result = stats.pearsonr(
        stats.rankdata(frozen), stats.rankdata(adapted), alternative="greater", method=method
    )
    return {"rank_correlation": float(result.statistic), "p_rank_correlation": float(result.pvalue)}
