"""Ask one question of every layer: can this label be read from these prompts' states?"""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wazn.audit.fitting.evidence import stored_predictions
from wazn.audit.fitting.layers import LayerProbes
from wazn.audit.fitting.probes.training import TrainingSet
from wazn.audit.fitting.record import Record
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.tasks.checks import check_task
from wazn.audit.fitting.tasks.loading import all_items
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.fitting.text import TextBaseline
from wazn.audit.inference.summaries import against_chance
from wazn.audit.selection.ranking import spread
from wazn.audit.settings import ProbeSettings
from wazn.packages import splits
from wazn.packages.arrays import Ints
from wazn.packages.bundle import Bundle, View
from wazn.packages.errors import InputError
from wazn.packages.report.findings import (
    Evidence,
    Predictions,
    ProbeName,
    Purpose,
    Reads,
    Role,
)
from wazn.packages.runtime.blas import blas_threads

MIN_ANSWERS = 30
"""Of both right and wrong ones, for a probe to tell them apart."""
MAX_FOLLOW_UPS = 4

_PATTERN_SHARES = (60, 10, 30)
_CHANCE_LEVEL = 0.05


@dataclass(frozen=True)
class Question:
    """A label, for the prompts of one kind and the roots of one lexicality."""

    kind: str
    lexicality: str
    target: str


def question_task(bundle: Bundle, name: str, view: View, question: Question, seed: int) -> Task:
    """The probing problem, or an `InputError` that says why there is none.

    Root identity is held out by pattern, and all else by root.
    """
    whole = all_items(bundle, name, view)
    if question.target == "correct":
        marks = dict(
            zip(bundle.array("behaviour/item"), bundle.array("behaviour/strict"), strict=True)
        )
        labels = [
            ("right" if marks[i] else "wrong") if i in marks else ""
            for i in range(len(bundle.items))
        ]
        whole = whole.with_column("correct", labels)
    task = whole.where(kind=question.kind, lexicality=question.lexicality).labelled(question.target)
    if question.target == "correct":
        counts = Counter(task.items["correct"])
        if min(counts["right"], counts["wrong"]) < MIN_ANSWERS:
            raise InputError(
                f"Of its answers on {question.lexicality} roots, {counts['right']:,} are right and "
                f"{counts['wrong']:,} wrong. Finding where they part takes {MIN_ANSWERS} of each."
            )
    if question.target == "root":
        patterns = task.items["pattern"]
        task = task.with_column(
            "split", splits.assign(patterns, [""] * len(patterns), _PATTERN_SHARES, seed)
        )
    check_task(task)
    return task


def fit_question(
    task: Task,
    question: Question,
    text: TextBaseline,
    columns: Sequence[str],
    settings: ProbeSettings,
    resources: Resources,
) -> Predictions:
    """The question's probes at the task's site."""
    record, probes = Record(task), LayerProbes(task, settings, resources)
    record.add(Role.TEXT, text.probe, text.predictions, Role.TEXT)
    record.add_curve(probes)
    if settings.thorough:
        _add_follow_ups(record, probes, settings)
    unit = "pattern" if task.target == "root" else task.items.get("held_out")[0] or "root"
    evidence = Evidence(Purpose.STUDY, held_out=(unit,))
    asked = {"kind": question.kind, "lexicality": question.lexicality}
    return stored_predictions([record], evidence, columns, **asked)


def _add_follow_ups(record: Record, probes: LayerProbes, settings: ProbeSettings) -> None:
    """Perceptrons, on some of the layers whose linear probe is at chance."""
    task = record.task
    test, rows = task.held_out("test"), task.rows[task.split("test")]
    chance = against_chance(test, probes.curve.test_predictions, rows, settings)
    at_chance = [layer for layer, (_, p) in enumerate(chance) if p > _CHANCE_LEVEL]
    for place in spread(min(MAX_FOLLOW_UPS, len(at_chance)), len(at_chance)):
        answers = fit_follow_up(task, probes.prober.training, at_chance[place], settings.seed)
        record.add(ProbeName.of([at_chance[place]], Reads.PERCEPTRON), None, answers)


def fit_follow_up(task: Task, training: TrainingSet, layer: int, seed: int) -> Ints:
    """The test predictions of a perceptron with one hidden layer of 64 units."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    train = task.split("train")
    X, new = training.features(layer, task.rows[train], task.rows[task.split("test")])
    model = MLPClassifier(
        (64,), alpha=0.1, learning_rate_init=0.01, max_iter=100, random_state=seed % 2**32
    )
    # One thread, since the path of training would follow the rounding of each product.
    with (
        blas_threads(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        return np.asarray(model.fit(X, task.labels[train]).predict(new))
