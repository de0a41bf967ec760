"""Check a report of today's method: its findings by its evidence, and that by its bundles."""

import json
from collections.abc import Mapping

import numpy as np

from wazn.audit.questions import answer_questions, evidence_in
from wazn.audit.questions.task import TaskEvidence
from wazn.audit.reproduce.choices import wrong_choices
from wazn.audit.reproduce.differences import describe, reordered, summarise
from wazn.audit.reproduce.outcome import Reproduction
from wazn.audit.reproduce.refitting import Refit, recorded_task
from wazn.audit.reproduce.rerun import rerun, settings_of
from wazn.audit.reproduce.ties import check_answers, check_dev_scores
from wazn.audit.reproduce.values import (
    REFITTED,
    Key,
    Row,
    Values,
    agree,
    content_at,
    is_name,
    kind_of,
    values_of,
)
from wazn.packages.bundle import Bundle
from wazn.packages.errors import first_few
from wazn.packages.report.findings import Command, Findings, Predictions, ProbeName

_ROUNDING = (1e-3, 1e-4)
"""The relative and absolute change of a smooth figure, such as CKA, that needs no explaining."""
_LAST_DIGITS = {
    "similarities": 1.5e-4,
    "predictions.bits": 2e-3,
    "predictions.measured.dev_bits": 1e-3,
}
"""What another processor may change in values that are stored rounded, or come from a solver."""
_FROM_STATES = (
    *("entanglement", "similarities", "checks", "predictions.answers.mlp"),
    *("predictions.contests", "predictions.penalties", "predictions.refitted"),
    *("predictions.measured", "predictions.own_split", "predictions.bits"),
    *("patching_erasures.decodable", "patching_erasures.erased", "patching_erasures.remaining"),
    "directions.decodable",
)
"""The kinds of evidence that rounding the states may change."""
_OF_THE_FAMILY = ("p_holm", "verdict")
"""In the tests of interventions, these depend on every bundle of an audit."""
_WITHOUT_BUNDLES = {
    Command.CLAIMS: ("command", "settings", "warnings", "paper", "checks"),
    Command.COMPARE: ("command", "settings", "warnings", "predictions"),
    Command.ADAPT: ("command", "settings", "warnings", "predictions"),
}


def check_findings(result: Reproduction, stated: Findings) -> None:
    """Answer every question again, from the stored evidence."""
    derived = evidence_in(stated)
    given = values_of(derived)
    answer_questions(derived)
    theirs, ours = values_of(stated), values_of(derived)
    answers = [key for key in theirs | ours if key not in given]
    _compare(result, answers, theirs, ours)
    result.differences += [
        f"{kind} has its rows in another order." for kind in reordered(theirs, ours)
    ]
    for stored in stated.predictions:
        result.differences += wrong_choices(TaskEvidence(stored), stated)
    if result.differences and (made_with := stated.environment.get("numpy")) != np.__version__:
        result.differences.append(f"NumPy's random draws may not be those of its {made_with}.")


def check_evidence(result: Reproduction, stated: Findings, bundles: Mapping[str, Bundle]) -> None:
    """Measure again all that can be. `bundles` has those at hand, by their names in the report."""
    fresh = rerun(stated, {name: bundle.path for name, bundle in bundles.items()})
    theirs, ours = values_of(evidence_in(stated)), values_of(evidence_in(fresh)) if fresh else {}
    checked, excused, unchecked = [], [], []
    for key in theirs | ours:
        if not _was_run(key, ours, result) and _may_hold(key, theirs, stated):
            unchecked.append(key)
        elif result.rounded and kind_of(key).startswith(_FROM_STATES):
            excused.append(key)
        else:
            checked.append(key)
    _compare(result, checked, theirs, ours)
    if fresh:
        _check_probes(result, stated, fresh, bundles)
    if not result.without_bundle:
        result.differences += [
            f"{kind} has its rows in another order." for kind in reordered(theirs, ours)
        ]
    # That there is no warning is itself something that a reader relies on.
    said = [k for k in unchecked if k[0] == "warnings" or content_at(theirs, k) not in ([], None)]
    _name_unchecked(result, stated.command, summarise(said))
    if result.rounded:
        _name_rounded(result, excused, theirs, ours)


def _compare(result: Reproduction, keys: list[Key], theirs: Values, ours: Values) -> None:
    differing = []
    for key in keys:
        pair = content_at(theirs, key), content_at(ours, key)
        result.figures += pair[0] not in ([], None) and not is_name(key)
        if agree(*pair):
            continue
        slack = (value for kind, value in _LAST_DIGITS.items() if kind_of(key).startswith(kind))
        if not agree(*pair, absolute=next(slack, 0.0)):
            differing.append(key)
    result.differences += describe(differing, theirs, ours)


def _check_probes(
    result: Reproduction, stated: Findings, fresh: Findings, bundles: Mapping[str, Bundle]
) -> None:
    """Refit those that the `fresh` run doesn't confirm, since it may have made other choices."""
    settings = settings_of(stated)
    again = [part for stored in fresh.predictions for part in stored.by_fold()]
    for stored in (part for whole in stated.predictions for part in whole.by_fold()):
        twin = next((other for other in again if _same_task(stored, other)), None)
        if twin is None or stored.evidence is None:  # which the values' comparison tells
            continue
        names = [name for name in stored.names if name.reads in REFITTED]
        result.refitted += len(names) * len(stored.truth)
        disputed = [
            n for n in names if not np.array_equal(stored.probes[n], twin.probes.get(n, []))
        ]
        if disputed or result.rounded:
            task = recorded_task(stored, stated.command, bundles, settings)
            refit = Refit(stored, task, result.rounded, settings)
            check_answers(result, refit, disputed)
        if result.rounded:
            scores = stored.evidence.folds[0].dev_scores
            on_layers = (name for name in map(ProbeName.stored, scores) if name.layers)
            check_dev_scores(result, refit, {name: scores[name] for name in on_layers})


def _same_task(first: Predictions, second: Predictions) -> bool:
    about = [
        (p.bundle, p.target, p.source, list(p.classes), p.evidence and p.evidence.folds[0].split)
        for p in (first, second)
    ]
    return about[0] == about[1] and np.array_equal(first.truth, second.truth)


def _may_hold(key: Key, theirs: Values, stated: Findings) -> bool:
    """A report that names no bundle can't have findings about one."""
    if stated.bundles or content_at(theirs, key) is None:
        return True
    return key[0] in _WITHOUT_BUNDLES.get(stated.command, ())


def _was_run(key: Key, ours: Values, result: Reproduction) -> bool:
    """Whether the bundles at hand were enough to give this value, or to show there is none."""
    if not ours or not result.without_bundle:
        return bool(ours)
    row = json.loads(key[1].names or "{}") if key[1:] and isinstance(key[1], Row) else {}
    if row.get("bundle") is not None:
        return row["bundle"] not in result.without_bundle and key[-1] not in _OF_THE_FAMILY
    # A claim is `recomputed` only to say that no bundle is of its model.
    return key in ours and not str(row.get("id")).endswith("/recomputed")


def _name_unchecked(result: Reproduction, command: Command, what: str) -> None:
    if result.without_bundle:
        names = first_few(result.without_bundle)
        result.unchecked.append(f"For want of --bundle ({names}): {what}.")
    elif command is Command.ADAPT:
        result.unchecked.append(f"What only the pilot's own results can show: {what}.")
    elif command is Command.COMPARE:
        result.unchecked.append(f"What only the other tool's own table can show: {what}.")


def _name_rounded(result: Reproduction, keys: list[Key], theirs: Values, ours: Values) -> None:
    result.unchecked.append(
        "That the float16 states are a copy of those that were audited, and the last digits of "
        "what depends on them. Give the original as --bundle."
    )
    differing = [
        key
        for key in keys
        if not agree(content_at(theirs, key), content_at(ours, key), *_ROUNDING)
        and "dev_scores" not in key
    ]
    result.figures += sum(not is_name(key) for key in keys if key in theirs) - len(differing)
    if differing:
        result.unchecked.append(f"These differ, and rounding may be why: {summarise(differing)}.")
