"""Rank layers and choose penalties. Nothing here sees a test label."""

from dataclasses import dataclass

import numpy as np

from wazn.audit.inference.scoring import MACRO_F1
from wazn.audit.layers.controls import draw_controls
from wazn.audit.probes.fitting import LayerSet, TrainingSet
from wazn.audit.probes.geometry import label_cka, separation
from wazn.audit.probes.kinds import KINDS, Probe
from wazn.audit.probes.penalties import search_penalty
from wazn.audit.settings import Settings
from wazn.audit.tasks.task import Task
from wazn.packages import progress
from wazn.packages.arrays import Floats, Ints

_LARGE_TASK = 50_000


@dataclass(frozen=True)
class Curve:
    """The single-layer probes."""

    probe: Probe
    dev: Floats
    """Their metrics on dev, [layer, metric]."""
    test_predictions: Ints
    rankings: dict[str, Floats]
    """For each way to rank, the layers' scores."""

    def by_set(self) -> dict[LayerSet, Ints]:
        """The test predictions of each set of one layer."""
        return {(layer,): answers for layer, answers in enumerate(self.test_predictions)}


def fit_curve(task: Task, training: TrainingSet, settings: Settings) -> Curve:
    """Probe every layer, and score the layers on train and dev."""
    probe = choose_probe(task, training, 1, settings)
    dev, test = task.split("dev"), task.split("test")
    singles = [(layer,) for layer in range(task.layers)]
    predictions = training.predict(singles, task.rows[np.concatenate([dev, test])], probe)
    metrics = task.held_out("dev").metrics(predictions[:, : len(dev)])
    kernels, Y = training.kernels.dense, training.counts
    rankings = {
        "dev": metrics[:, MACRO_F1],
        "separation": np.array([separation(kernel, Y) for kernel in kernels]),
        "cka": np.array([label_cka(kernel, Y) for kernel in kernels]),
    }
    return Curve(probe, metrics, predictions[:, len(dev) :], rankings)


def top_layers(scores: Floats, k: int) -> tuple[LayerSet, LayerSet]:
    """The k best layers, the lowest index first among equals; and those tied at the cut, if any."""
    scores = scores.round(12)
    order = np.argsort(-scores, kind="stable")
    cut_in_a_tie = k < len(scores) and scores[order[k]] == scores[order[k - 1]]
    tied = np.flatnonzero(scores == scores[order[k - 1]]).tolist() if cut_in_a_tie else []
    return tuple(sorted(order[:k].tolist())), tuple(tied)


def sets_tried(task: Task, settings: Settings) -> int:
    """How many sets a penalty is tried on. A large task's probes are slow, and vary less."""
    return KINDS[settings.probe].sets_tried if task.size <= _LARGE_TASK else 2


def choose_probe(task: Task, training: TrainingSet, k: int, settings: Settings) -> Probe:
    """The probe for sets of k layers. Its penalty is the best on dev, on average over such sets.

    One penalty serves the selected layers and their controls, so that neither is tuned more.
    """
    kind = KINDS[settings.probe]
    if (fixed := getattr(settings, kind.parameter)) is not None:
        return Probe(settings.probe, fixed)
    rng = settings.rng(f"{kind.parameter} {k}")
    sets = draw_controls(range(task.layers), k, sets_tried(task, settings), rng)
    dev, rows = task.held_out("dev"), task.rows[task.split("dev")]
    probes = [Probe(settings.probe, penalty) for penalty in kind.penalties]
    with progress.task(f"Choosing the penalty for K = {k}"):
        return search_penalty(training, sets, probes, dev, rows)[0]
