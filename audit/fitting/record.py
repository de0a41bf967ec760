"""Record what the probes of each split answered, and what was measured beside that."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from wazn.audit.fitting.layers import LayerProbes
from wazn.audit.fitting.probes.kinds import Probe
from wazn.audit.fitting.probes.penalties import code_lengths
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.tasks.task import Task
from wazn.packages.arrays import Floats, Ints
from wazn.packages.progress import hidden
from wazn.packages.report.findings import Fold, LayerSet, ProbeName, Role
from wazn.packages.report.findings.evidence import SPLIT_LETTERS
from wazn.packages.report.findings.probe_names import at_penalty
from wazn.packages.runtime.blas import blas_threads


class Record:
    """One split's test predictions and measurements, by the probes' names."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.fold = Fold("".join(SPLIT_LETTERS[name] for name in task.items["split"]))
        self.answers: dict[str, Ints] = {}
        self.probes: dict[str, Probe] = {}
        """How each linear probe was fitted."""
        self.bits: dict[str, Floats] = {}
        self.controls: dict[int, list[LayerSet]] = {}
        self.penalty_sets: dict[int, list[str]] = {}

    def add(self, name: str, probe: Probe | None, answers: Ints, role: str | None = None) -> None:
        self.answers[name] = answers
        if probe:
            self.probes[name] = probe
        if role:
            self.fold.roles[role] = name

    def add_sets(
        self, probes: LayerProbes, sets: Sequence[LayerSet], role: str | None = None
    ) -> None:
        for layers, answers in zip(sets, probes.predict(sets) if sets else (), strict=True):
            self.add(ProbeName.of(layers), probes.probe_for(len(layers)), answers, role)

    def add_bits(self, name: str, scores: Floats) -> None:
        """From a logistic probe's decision values [1, class, test item]."""
        task, train = self.task, self.task.labels[self.task.split("train")]
        truth = task.labels[task.split("test")]
        (costs,) = code_lengths(scores, np.unique(train), truth, len(train), len(task.classes))
        self.bits[name] = costs.round(4)

    def add_nearby_penalties(self, probes: LayerProbes, selected: LayerSet) -> None:
        """The selected set under the next penalties, beside the sets that were tried there."""
        k = len(selected)
        self.penalty_sets[k] = []
        if (search := probes.search_for(k)) is None:
            return
        self.add_sets(probes, probes.penalty_sets(k))
        self.penalty_sets[k] = list(map(ProbeName.of, probes.penalty_sets(k)))
        for step, tried in search.nearby.items():
            for name, answers in zip(self.penalty_sets[k], tried.answers, strict=True):
                self.add(at_penalty(name, step), tried.probe, answers)
            answers = probes.predict_under(selected, tried.probe)
            name = at_penalty(ProbeName.of(selected), step)
            self.add(name, tried.probe, answers, at_penalty(Role.selected(k), step))

    def add_curve(self, probes: LayerProbes) -> None:
        curve, singles = probes.curve, [(layer,) for layer in range(self.task.layers)]
        self.add_sets(probes, singles)
        self.add_sets(probes, [curve.top(1)], Role.BEST_LAYER)
        dev_scores = curve.rankings["dev"].tolist()
        self.fold.dev_scores.update(zip(map(ProbeName.of, singles), dev_scores, strict=True))
        self.fold.separation.extend(curve.rankings["separation"].tolist())
        self.fold.cka.extend(curve.rankings["cka"].tolist())


def fit_folds(
    folds: Sequence[Task], fit: Callable[[Record, Resources], object], resources: Resources
) -> list[Record]:
    """Have `fit` fill in a record for each fold of a task."""
    states = folds[0].states.held()
    records = [Record(replace(fold, states=states)) for fold in folds]
    inner, progress = (resources.quiet(), resources.progress) if folds[1:] else (resources, hidden)
    with (
        blas_threads(1 if states.are_few else None),
        progress(f"Fitting the probes of {len(folds)} folds", len(folds)) as advance,
    ):
        for record in records:
            fit(record, inner)
            advance(1)
    return records
