"""Ask one question of every layer: can this label be read from these prompts' states?"""

import warnings
from collections import Counter
from dataclasses import dataclass

import numpy as np

from wazn.audit.beyond_text.baselines import TextBaseline
from wazn.audit.inference.scoring import MACRO_F1
from wazn.audit.inference.summaries import against_chance, score
from wazn.audit.layers.selection import fit_curve, top_layers
from wazn.audit.probes.fitting import TrainingSet
from wazn.audit.probes.kinds import Probe
from wazn.audit.probes.solvers.plans import spread
from wazn.audit.settings import Settings
from wazn.audit.tasks.checks import check_task
from wazn.audit.tasks.loading import all_items
from wazn.audit.tasks.stored import stored_predictions
from wazn.audit.tasks.task import Task
from wazn.packages import splits
from wazn.packages.arrays import Ints
from wazn.packages.bundle import Bundle, View
from wazn.packages.errors import InputError
from wazn.packages.report.findings import (
    CurvePoint,
    Findings,
    FollowUp,
    ProbeName,
    Reads,
    StudyCurve,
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


def ask(task: Task, question: Question, text: TextBaseline, settings: Settings) -> Findings:
    """The question's curve at the task's site, with its predictions."""
    training, test = task.training(), task.held_out("test")
    curve, rows = fit_curve(task, training, settings), task.rows[task.split("test")]
    chance = against_chance(test, curve.test_predictions, rows, settings)
    points = [
        CurvePoint(layer, float(curve.rankings["dev"][layer]), score(test, answers), *chance[layer])
        for layer, answers in enumerate(curve.test_predictions)
    ]
    at_chance = [point.layer for point in points if point.p_chance > _CHANCE_LEVEL]
    layers = [at_chance[i] for i in spread(min(MAX_FOLLOW_UPS, len(at_chance)), len(at_chance))]
    fitted: dict[str, tuple[Probe | None, Ints]] = {"text": (text.probe, text.predictions)}
    follow_ups = []
    for layer in layers:
        answers = fit_follow_up(task, training, layer, settings.seed)
        fitted[ProbeName.of([layer], Reads.PERCEPTRON)] = None, answers
        p = against_chance(test, answers[None], rows, settings)[0][1]
        follow_ups.append(FollowUp(layer, score(test, answers), p))
    found = StudyCurve(
        task.bundle,
        task.target,
        question.kind,
        question.lexicality,
        site=task.states.view.site.value,
        held_out="pattern" if task.target == "root" else task.items.get("held_out")[0] or "root",
        classes=len(test.classes),
        text_macro_f1=float(test.metrics(text.predictions[None])[0, MACRO_F1]),
        peak_layer=top_layers(curve.rankings["dev"], 1)[0][0],
        points=points,
        follow_ups=follow_ups,
    )
    fitted |= {ProbeName.of(layer): (curve.probe, a) for layer, a in curve.by_set().items()}
    stored = stored_predictions(task, fitted, kind=question.kind, lexicality=question.lexicality)
    return Findings(curves=[found], predictions=[stored])


def fit_follow_up(task: Task, training: TrainingSet, layer: int, seed: int) -> Ints:
    """The test predictions of a perceptron with one hidden layer of 64 units."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    train = task.split("train")
    _, X, new = training.features(layer, task.rows[train], task.rows[task.split("test")])
    model = MLPClassifier(
        (64,), alpha=0.1, learning_rate_init=0.01, max_iter=100, random_state=seed % 2**32
    )
    # One thread, since the path of training would follow the rounding of each product.
    with (
        blas_threads(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        return np.asarray(model.fit(X, task.labels[train]).predict(new))
