"""Probes for K = 4 on the pilot's split, beside scikit-learn's pipeline.

Our time includes reading the layers, their Gram matrices and the test predictions.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import GPT2, MBERT, SCRATCH, SMOLLM2, header, row, seconds, shared
from tests import sklearn_oracle
from wazn.audit.probes.fitting import Probe
from wazn.audit.selection import draw_controls
from wazn.audit.task import Task, load_task
from wazn.builder.build import build_bundle
from wazn.builder.user_data import Reading
from wazn.packages.bundle import open_bundle

SAMPLE = 4


def compare(title: str, task: Task, probe: Probe, controls: int | str = 1_999) -> None:
    groups = draw_controls(range(task.layers), 4, controls, np.random.default_rng(0))
    train, test = task.split("train"), task.split("test")
    answers = []
    ours = seconds(lambda: answers.extend(task.training().predict(groups, task.rows[test], probe)))
    exact = early = 0.0
    differing = [0, 0]
    for index in np.linspace(0, len(groups) - 1, SAMPLE + 2)[1:-1].astype(int):
        X = np.hstack([task.read(layer) for layer in groups[index]])[task.rows].astype(float)

        def oracle(X: np.ndarray = X, index: int = index) -> None:
            theirs = sklearn_oracle.fit(X[train], task.labels[train], probe).predict(X[test])
            differing[0] += (theirs != answers[index]).sum()

        def default(X: np.ndarray = X, index: int = index) -> None:
            model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=5_000))
            theirs = model.fit(X[train], task.labels[train]).predict(X[test])
            differing[1] += (theirs != answers[index]).sum()

        exact += 1e3 * seconds(oracle) / SAMPLE
        early += 1e3 * seconds(default) / SAMPLE if probe.kind == "logistic" else 0
    each = 1e3 * ours / len(groups)
    stopped = (early, early / each, differing[1]) if early else ("", "", "")
    row(
        f"{title}, {probe.kind}",
        f"{len(groups):,}",
        each,
        exact,
        exact / each,
        differing[0],
        *stopped,
    )


def main() -> None:
    header(
        "States", "Groups", "wazn, ms a group", "scikit-learn at its optimum, ms", "Ratio",
        "Answers that differ", "At its default tolerance, ms", "Ratio", "Answers that differ",
    )  # fmt: skip
    for title, model in [("GPT-2", GPT2), ("SmolLM2", SMOLLM2), ("mBERT", MBERT)]:
        path = build_bundle(
            "pos", SCRATCH / f"{title}.h5", model=model, data=shared(), reading=Reading(fill=False)
        )
        with open_bundle(path) as bundle:
            for probe in (Probe(), Probe("ridge", 1_000)):
                compare(title, load_task(bundle, title, "pos", bundle.view()), probe)


if __name__ == "__main__":
    main()
