"""Probes for K = 4, beside scikit-learn's pipeline on a sample of the sets.

Our time includes reading the layers, their Gram matrices and the test predictions. scikit-learn is
timed as a user would run it: on float32 states that are already in memory, at its own tolerance.
Its optimum takes far longer, so that is fitted only to check the answers.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import header, row, seconds
from benchmarks.inputs import MODELS, QWEN, pilot_bundle, tenfold_bundle
from tests import sklearn_oracle
from wazn.audit.fitting.probes.kinds import Probe
from wazn.audit.fitting.probes.prober import Prober
from wazn.audit.fitting.tasks.loading import load_task
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.selection.controls import draw_controls
from wazn.packages.arrays import Floats, Ints
from wazn.packages.bundle import open_bundle

RIDGE, USUAL = Probe("ridge", 1_000), Probe("logistic", 0.01)


def as_usual(probe: Probe, X: Floats, y: Ints, new: Floats) -> tuple[float, Ints]:
    """scikit-learn's seconds, and its predictions."""
    logistic = LogisticRegression(alpha=1 / probe.penalty, max_iter=5_000)
    model = logistic if probe.kind == "logistic" else RidgeClassifier(probe.penalty)
    pipeline, answers = make_pipeline(StandardScaler(), model), []
    return seconds(lambda: answers.append(pipeline.fit(X, y).predict(new))), answers[0]


def compare(title: str, task: Task, probe: Probe, count: int, sample: int) -> None:
    sets = draw_controls(range(task.layers), 4, count, np.random.default_rng(0))
    train, test, answers = task.split("train"), task.split("test"), []
    prober = Prober(task.training())
    ours = seconds(lambda: answers.extend(prober.predict(sets, task.rows[test], probe)))
    theirs, ours_off, theirs_off, y = 0.0, 0, 0, task.labels[train]
    for index in np.linspace(0, len(sets) - 1, sample + 2)[1:-1].astype(int):
        X = np.hstack([task.states.read(layer) for layer in sets[index]])[task.rows]
        optimum = sklearn_oracle.fit(X[train], y, probe).predict(X[test].astype(float))
        taken, usual = as_usual(probe, X[train], y, X[test])
        theirs += taken / sample
        ours_off += int((answers[index] != optimum).sum())
        theirs_off += int((usual != optimum).sum())
    each, name = ours / len(sets), f"{title}, {probe.kind} at {probe.penalty:g}"
    row(name, len(sets), 1e3 * each, theirs / each, sample * len(test), ours_off, theirs_off)


def main() -> None:
    header(
        "States", "Sets", "wazn, ms a set", "scikit-learn's time over ours", "Answers checked",
        "Not the optimum's: wazn", "scikit-learn",
    )  # fmt: skip
    for title in (QWEN, *MODELS):
        with open_bundle(pilot_bundle(title)) as bundle:
            task = load_task(bundle, title, "pos", bundle.view())
            for probe in (Probe(), USUAL, RIDGE):
                compare(title, task, probe, 499, 3)
    with open_bundle(tenfold_bundle("SmolLM2")) as bundle:
        task = load_task(bundle, "", "pos", bundle.view())
        for probe, count in [(USUAL, 39), (RIDGE, 199)]:
            compare("SmolLM2, 14,160 words", task, probe, count, 1)


if __name__ == "__main__":
    main()
