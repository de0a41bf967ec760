"""Conditional probing: the text and some layers together, against the text alone.

Hewitt, Ethayarajh, Liang and Manning, "Conditional probing: measuring usable information beyond a
baseline" (2021). The joint probe is a logistic regression in which the text keeps the penalty that
suited it alone, and the layers get one of their own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wazn.audit.beyond_text.baselines import TextBaseline
from wazn.audit.probes.fitting import LayerSet, TrainingSet
from wazn.audit.probes.kinds import KINDS, TEXT, Probe
from wazn.audit.probes.penalties import search_penalty
from wazn.audit.settings import Settings
from wazn.audit.tasks.task import Task
from wazn.packages.arrays import Floats, Ints


@dataclass(frozen=True)
class JointProbe:
    """The layers' penalty, and the test predictions."""

    probe: Probe
    predictions: Ints


def fit_joint_probes(
    task: Task,
    text: TextBaseline,
    best_layer: int,
    selected: Sequence[LayerSet],
    settings: Settings,
) -> dict[LayerSet, JointProbe]:
    """For each selected set of layers, and for every single layer at `best_layer`'s penalty."""
    joint = _JointTask(task, text)
    singles = [(layer,) for layer in range(task.layers)]
    c = settings.c or joint.tune((best_layer,), settings).probe.penalty
    fitted = joint.fit(singles, c)
    for layers in selected:
        if layers not in fitted:
            fitted[layers] = joint.tune(layers, settings)
    return fitted


class _JointTask:
    """Items share a row here only if both their states and their text are the same."""

    def __init__(self, task: Task, text: TextBaseline) -> None:
        self._task, self._text = task, text
        pairs, self._rows = np.unique([task.rows, text.rows], axis=1, return_inverse=True)
        self._state_rows, self._features = pairs[0], text.features[pairs[1]]

    def tune(self, layers: LayerSet, settings: Settings) -> JointProbe:
        """The probe on these layers whose penalty is the best on dev."""
        training, sets = self._training(layers), [(TEXT, *layers)]
        dev, rows = self._task.held_out("dev"), self._rows_of("dev")
        penalties = [settings.c] if settings.c else KINDS["logistic"].penalties
        probe, _ = search_penalty(training, sets, list(map(self._probe, penalties)), dev, rows)
        return JointProbe(probe, training.predict(sets, self._rows_of("test"), probe)[0])

    def fit(self, sets: Sequence[LayerSet], c: float) -> dict[LayerSet, JointProbe]:
        training, probe = self._training(sorted(set().union(*sets))), self._probe(c)
        answers = training.predict([(TEXT, *s) for s in sets], self._rows_of("test"), probe)
        return {s: JointProbe(probe, a) for s, a in zip(sets, answers, strict=True)}

    def _probe(self, c: float) -> Probe:
        return Probe("logistic", c, text_c=self._text.probe.penalty)

    def _rows_of(self, split: str) -> Ints:
        return self._rows[self._task.split(split)]

    def _training(self, layers: Sequence[int]) -> TrainingSet:
        task = self._task

        def read(layer: int) -> Floats:
            return self._features if layer == TEXT else task.states.read(layer)[self._state_rows]

        labels = task.labels[task.split("train")]
        return TrainingSet(
            read, [TEXT, *layers], self._rows_of("train"), labels, workers=task.workers
        )
