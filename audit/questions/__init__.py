"""From evidence to findings. No question sees a state, so a report follows from itself.

To add one, write a function from a `TaskEvidence` to `Findings`, list it in `_ASKED`, and name the
fields that it fills in `ANSWERS`.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from wazn.audit.inference.comparison import judge_family
from wazn.audit.questions import (
    beyond_text,
    breakdown,
    conditions,
    curves,
    layers,
    peaks,
    pilot,
    preferences,
    selected,
    tokens,
    transfer,
    wug,
)
from wazn.audit.questions.task import TaskEvidence
from wazn.audit.settings import InferenceSettings
from wazn.packages import progress
from wazn.packages.report.findings import Findings, Purpose

Question = Callable[[TaskEvidence, InferenceSettings], Findings]

_ASKED: dict[Purpose, tuple[Question, ...]] = {
    Purpose.AUDIT: (
        layers.describe_sample,
        layers.name_unscored,
        layers.score_layers,
        beyond_text.score_baselines,
        beyond_text.gains_over_text,
        selected.against_controls,
        selected.against_rivals,
        peaks.find_peak,
        breakdown.break_down,
        tokens.accuracy_by_tokens,
    ),
    Purpose.EMBEDDINGS: (layers.score_embeddings,),
    Purpose.TRANSFER: (transfer.measure_drops,),
    Purpose.STUDY: (curves.score_curve, peaks.find_peak, tokens.accuracy_by_tokens),
    Purpose.CONTRAST: (layers.name_unscored,),
    Purpose.SYSTEMS: (
        layers.name_unscored,
        selected.system_against_controls,
    ),
    Purpose.PILOT: (pilot.against_controls,),
}

ANSWERS = (
    *("samples", "layers", "embeddings", "baselines", "beyond_text", "beyond_text_by_layer"),
    *("comparisons", "rivals", "peaks", "accuracy_by_tokens", "transfer", "curves"),
    *("conditions", "contrasts", "preferences", "wug"),
    *("unscored", "best_layers", "breakdown"),
)
"""The lists of `Findings` that the questions fill."""
_WARNINGS = (selected.TEXT_NOT_BEATEN, transfer.NO_SHARED_CLASSES, *conditions.UNPAIRED)


def answer_questions(found: Findings) -> None:
    """Add all that follows from the evidence, with each kind of verdict judged as one family."""
    settings = InferenceSettings.recorded_in(found.settings)
    tasks = [TaskEvidence(stored, settings.metric) for stored in found.predictions]
    with progress.task("Testing", len(tasks)) as advance:
        for task in tasks:
            for question in _ASKED[task.evidence.purpose]:
                answers = question(task, settings).at(task.stored.position)
                answers.unscored = [row for row in answers.unscored if row not in found.unscored]
                found.extend(answers)
            if task.evidence.pilot:
                found.pilot = pilot.apply_rule(task)
            advance(1)
    found.beyond_text = beyond_text.judge_gains(found.beyond_text, settings.margin)
    found.comparisons = judge_family(found.comparisons, settings.margin)
    found.extend(conditions.contrast_tasks(tasks, found.curves, settings))
    found.extend(preferences.judge_pairs(found.scored_pairs, settings))
    found.wug = wug.judge_wug(found.scored_wug)


def evidence_in(found: Findings) -> Findings:
    """A copy without all that `answer_questions` adds."""
    emptied: dict[str, Any] = {name: [] for name in ANSWERS}
    measured = [notice for notice in found.warnings if notice.code not in _WARNINGS]
    return replace(found, **emptied, pilot=None, warnings=measured)
