"""Probes for K = 4, beside scikit-learn's pipeline on a sample of the groups.

Our time includes reading the layers, their Gram matrices and the test predictions.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import header, peak_flops, row, seconds
from benchmarks.inputs import MODELS, QWEN, pilot_bundle, tenfold_bundle
from tests import sklearn_oracle
from wazn.audit.layers.controls import draw_controls
from wazn.audit.probes.kinds import Probe
from wazn.audit.probes.solvers.layers import Gram
from wazn.audit.tasks.loading import load_task
from wazn.audit.tasks.task import Task
from wazn.packages.bundle import open_bundle

RIDGE = Probe("ridge", 1_000)


@contextmanager
def counting_products() -> Iterator[list[float]]:
    """The operations of each product with a Gram matrix, those in float64 counted twice."""
    flops, times = [], Gram.times

    def counted(self: Gram, V: np.ndarray) -> np.ndarray:
        flops.append(V.itemsize / 2 * V.size * V.shape[1])
        return times(self, V)

    with mock.patch.object(Gram, "times", counted):
        yield flops


def compare(title: str, task: Task, probe: Probe, controls: int | str, sample: int) -> None:
    groups = draw_controls(range(task.layers), 4, controls, np.random.default_rng(0))
    train, test, answers = task.split("train"), task.split("test"), []
    with counting_products() as flops:
        ours = seconds(
            lambda: answers.extend(task.training().predict(groups, task.rows[test], probe))
        )
    if flops and probe.kind == "ridge":  # Cholesky's factorisation, in float64
        flops = [len(groups) * 2 * len(set(task.rows[train])) ** 3 / 3]
    fits = {"exact": lambda X, y: sklearn_oracle.fit(X, y, probe)}
    if probe.kind == "logistic":
        fits["default"] = make_pipeline(StandardScaler(), LogisticRegression(max_iter=5_000)).fit
    times, differing = dict.fromkeys(fits, 0.0), dict.fromkeys(fits, 0)
    for index in np.linspace(0, len(groups) - 1, sample + 2)[1:-1].astype(int):
        X = np.hstack([task.states.read(layer) for layer in groups[index]])[task.rows].astype(float)
        for name, fit in fits.items():

            def run(X: np.ndarray = X, index: int = index, name: str = name, fit=fit) -> None:  # noqa: ANN001
                theirs = fit(X[train], task.labels[train]).predict(X[test])
                differing[name] += int((theirs != answers[index]).sum())

            times[name] += seconds(run) / sample
    each = ours / len(groups)
    peers = [(times[n] / each, f"{differing[n]} of {sample * len(test):,}") for n in fits]
    share = f"{sum(flops) / ours / peak_flops():.0%}" if flops else ""
    row(f"{title}, {probe.kind}", len(groups), 1e3 * each, share, *sum(peers, ()))


def main() -> None:
    header(
        "States", "Groups", "wazn, ms a group", "Of the peak", "scikit-learn at its optimum",
        "Answers that differ", "At its default tolerance", "Answers that differ",
    )  # fmt: skip
    for title in (QWEN, *MODELS):
        with open_bundle(pilot_bundle(title)) as bundle:
            task = load_task(bundle, title, "pos", bundle.view())
            for probe in (Probe(), RIDGE):
                compare(title, task, probe, "all" if title == QWEN else 1_999, 4)
    with open_bundle(tenfold_bundle("SmolLM2")) as bundle:
        task = load_task(bundle, "", "pos", bundle.view())
        compare("SmolLM2, 14,160 words", task, RIDGE, 500, 2)


if __name__ == "__main__":
    main()
