"""Are the selected layers, or a selected system, better than their controls and their rivals?"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from wazn.audit.inference.comparison import nearby_gain
from wazn.audit.inference.leads import ControlKind
from wazn.audit.inference.summaries import bare_gain, compare, rival, score
from wazn.audit.questions.beyond_text import baselines_of
from wazn.audit.questions.layers import qualities
from wazn.audit.questions.task import TaskEvidence
from wazn.audit.selection.ranking import top_layers
from wazn.audit.settings import InferenceSettings
from wazn.packages.report.findings import (
    Comparison,
    Findings,
    Gain,
    Nearby,
    Notice,
    Rival,
    Role,
    Selection,
)
from wazn.packages.report.findings.probe_names import STRONGER, WEAKER, at_penalty

TEXT_NOT_BEATEN = "text-baseline-not-beaten"


def against_controls(task: TaskEvidence, settings: InferenceSettings) -> Findings:
    found, sizes = Findings(), task.evidence.sizes
    roles = list(map(Role.selected, sizes))
    rows = zip(sizes, roles, task.stored.contests, qualities(task, roles, settings), strict=True)
    for k, role, contest, quality in rows:
        _, tied = top_layers(task.ranking(task.evidence.ranked_by), k)
        selection = Selection(
            k,
            task.layers_of(role),
            tied if len(task.folds) == 1 else (),
            task.alpha(role),
            quality,
            c=task.c(role),
            times_chosen=task.times_chosen(role),
        )
        kind: ControlKind = "all" if len(contest) - 1 == math.comb(task.layers, k) else "sampled"
        comparison = compare_contest(task, contest, kind, selection, settings)
        nearby = _nearby(task, k, comparison.gain.delta, settings.margin)
        found.comparisons.append(replace(comparison, nearby=list(nearby)))
    return found


def _nearby(task: TaskEvidence, k: int, delta: float, margin: float) -> Iterator[Nearby]:
    """Only the few sets that the penalty was chosen on are fitted under other penalties.

    So they stand in for the controls, less what sets them apart under the chosen penalty.
    """
    if not (few := task.evidence.penalty_sets[task.evidence.sizes.index(k)]):
        return

    def lead(names: Sequence[str]) -> Gain:
        selected, *controls = map(task.answers, names)
        return bare_gain(task.test, selected, np.stack(controls))

    contest = [Role.selected(k), *few]
    shift = delta - lead(contest).delta
    for step in (STRONGER, WEAKER):
        yield nearby_gain(step, lead([at_penalty(name, step) for name in contest]), margin, shift)


def system_against_controls(task: TaskEvidence, settings: InferenceSettings) -> Findings:
    (contest,) = task.stored.contests
    kind: ControlKind = "fixed" if settings.fixed_controls else "sampled"
    selection = Selection(None, (), system=contest[0])
    return Findings(comparisons=[compare_contest(task, contest, kind, selection, settings)])


def compare_contest(
    task: TaskEvidence,
    contest: Sequence[str],
    kind: ControlKind,
    selection: Selection,
    settings: InferenceSettings,
) -> Comparison:
    """The first of the probes against the others."""
    selected, *controls = map(task.answers, contest)
    test, classes = task.test, task.stored.classes
    return compare(
        task.about, test, classes, selected, np.stack(controls), kind, settings, selection
    )


def against_rivals(task: TaskEvidence, settings: InferenceSettings) -> Findings:
    """Each selected set's lead over the baselines, and over other ways to choose layers."""
    rivals = []
    for k in task.evidence.sizes:
        prefix, selected = Role.rival(k), task.answers(Role.selected(k))
        for probe in [*baselines_of(task), *(r for r in task.roles if r.startswith(prefix))]:
            name, layers = probe.removeprefix(prefix), task.layers_of(probe)
            answers = task.answers(probe)
            rivals.append(
                rival(task.about, task.test, k, name, layers, selected, answers, settings)
            )
    return Findings(rivals=rivals, warnings=list(_text_does_as_well(task, rivals)))


def _text_does_as_well(task: TaskEvidence, rivals: Sequence[Rival]) -> Iterator[Notice]:
    if Role.TEXT not in task.roles:
        return
    name = task.usual(Role.TEXT)
    if all(row.interval[0] <= 0 for row in rivals if row.name == name):
        text = score(task.test, task.answers(name))
        selected = (task.answers(Role.selected(k)) for k in task.evidence.sizes)
        best = max(int((answers == task.test.labels).sum()) for answers in selected)
        message = (
            f"With no model at all, the text gets {text.correct:,} of {text.tested:,} test items "
            f"right. The selected layers by themselves get {best:,} at best, and are not reliably "
            "better than the text in macro-F1."
        )
        yield Notice(TEXT_NOT_BEATEN, message, *task.about)
