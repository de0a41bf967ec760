"""Reports of any earlier method: their probes and their scores can be checked, and no more.

A recorded probe is the same under every method, given its layers and its penalty. How those were
chosen, and all the statistics, are for the release that made the report.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from wazn.audit.inference.summaries import score
from wazn.audit.questions.task import held_out
from wazn.audit.reproduce.outcome import Reproduction
from wazn.audit.reproduce.refitting import Refit, recorded_task
from wazn.audit.reproduce.rerun import can_rerun, settings_of
from wazn.audit.reproduce.ties import check_answers
from wazn.audit.reproduce.values import agree
from wazn.packages.bundle import Bundle
from wazn.packages.errors import InputError, first_few
from wazn.packages.report.findings import About, Findings, Predictions, ProbeName, Reads, Score
from wazn.reports.folder import software


def check_earlier(result: Reproduction, stated: Findings, bundles: Mapping[str, Bundle]) -> None:
    """`bundles` has those that are at hand, by their names in the report."""
    release = stated.environment.get("wazn")
    if release == software()["wazn"]:
        result.differences.append(
            f"It passes for a report of method {stated.method}, which wazn {release} never used."
        )
    _check_scores(result, stated)
    for stored in stated.predictions:
        if stored.view and stored.bundle in bundles and can_rerun(stated, bundles):
            _refit(result, stated, stored, bundles)
    if result.without_bundle:
        names = first_few(result.without_bundle)
        result.unchecked.append(f"For want of --bundle ({names}): the probes' predictions.")
    result.unchecked.append(
        f"All but its linear probes on layers and its scores, since it was made by method "
        f"{stated.method}. wazn {release} can check the rest. For today's verdicts, run the audit "
        "again."
    )


def _check_scores(result: Reproduction, stated: Findings) -> None:
    for place, row, probe, theirs in _scores(stated):
        tasks = [
            stored
            for stored in stated.predictions
            if (stored.bundle, stored.target) == (row.bundle, row.target) and probe in stored.probes
        ]
        ours = [_counts(score(held_out(stored), stored.probes[probe])) for stored in tasks]
        result.figures += len(_counts(theirs))
        if not any(agree(_counts(theirs), counts) for counts in ours):
            result.differences.append(f"{place} has a score that its predictions don't give.")


def _counts(scored: Score) -> list[float]:
    return [scored.correct, scored.tested, scored.accuracy, scored.macro_f1]


def _scores(found: Findings) -> Iterator[tuple[str, About, str, Score]]:
    """Each finding that scores one probe: its place, itself, the probe's name and the score."""
    for i, layer in enumerate(found.layers):
        yield f"layers[{i}]", layer, ProbeName.of([layer.layer]), layer.score
    for i, embeddings in enumerate(found.embeddings):
        yield f"embeddings[{i}]", embeddings, ProbeName.of([0]), embeddings.score
    for i, baseline in enumerate(found.baselines):
        yield f"baselines[{i}]", baseline, baseline.name, baseline.score
    for i, joint in enumerate(found.beyond_text):
        yield f"beyond_text[{i}]", joint, ProbeName.of(joint.layers, Reads.WITH_TEXT), joint.score
    selected = [contest[0] for stored in found.predictions for contest in stored.contests]
    for i, (row, probe) in enumerate(zip(found.comparisons, selected, strict=True)):
        yield f"comparisons[{i}]", row, probe, row.score
    for i, curve in enumerate(found.curves):
        for point in curve.points:
            place = f"curves[{i}].points[{point.layer}]"
            yield place, curve, ProbeName.of([point.layer]), point.score
    for i, rival in enumerate(found.rivals):
        probe = ProbeName.of(rival.layers) if rival.layers else rival.name
        yield f"rivals[{i}]", rival, probe, rival.score
    for i, condition in enumerate(found.conditions):
        probe = ProbeName.of(condition.layers) if condition.layers else condition.name
        yield f"conditions[{i}]", condition, probe, condition.score


def _refit(
    result: Reproduction, stated: Findings, stored: Predictions, bundles: Mapping[str, Bundle]
) -> None:
    settings, about = settings_of(stated), f"{stored.bundle}, {stored.target}"
    if stored.evidence is None:  # which would name its splits, so it has only the bundle's own
        settings = replace(settings, folds=1)
    for part in stored.by_fold():
        try:
            task = recorded_task(part, stated.command, bundles, settings)
        except InputError as cause:
            result.unchecked.append(f"The probes of {about}, which today's wazn refuses. {cause}")
            return
        if task.classes != list(part.classes):
            result.unchecked.append(f"The probes of {about}, whose classes are others today.")
            return
        if not np.array_equal(task.labels[task.split("test")], part.truth):
            result.differences.append(f"{about}: its test labels are not those of its bundle.")
            return
        names = [name for name in part.names if name.reads is Reads.LINEAR]
        result.refitted += len(names) * len(part.truth)
        check_answers(result, Refit(part, task, result.rounded, settings), names)
