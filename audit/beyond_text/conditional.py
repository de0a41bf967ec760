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
from wazn.audit.probes.kinds import KINDS, Probe
from wazn.audit.probes.penalties import DevScore, best_penalty, dev_score
from wazn.audit.settings import Settings
from wazn.audit.tasks.task import Task
from wazn.packages.arrays import Floats, Ints

_TEXT = -1
"""The text's features are one more layer to the solver."""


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
    probe = Probe("logistic", settings.c or joint.tune((best_layer,), settings).probe.penalty)
    fitted = joint.fit(singles, probe)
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
        dev, rows = self._task.held_out("dev"), self._rows[self._task.split("dev")]
        test, sets, tried = self._rows[self._task.split("test")], [(_TEXT, *layers)], {}

        def score(c: float) -> DevScore:
            training, probe = self._training(layers, c), Probe("logistic", c)
            tried[c] = JointProbe(probe, training.predict(sets, test, probe)[0])
            return dev_score(training, sets, probe, dev, rows)

        penalties = [settings.c] if settings.c else KINDS["logistic"].penalties
        return tried[best_penalty(penalties, score)[0]]

    def fit(self, sets: Sequence[LayerSet], probe: Probe) -> dict[LayerSet, JointProbe]:
        training = self._training(sorted(set().union(*sets)), probe.penalty)
        rows = self._rows[self._task.split("test")]
        answers = training.predict([(_TEXT, *layers) for layers in sets], rows, probe)
        return {s: JointProbe(probe, a) for s, a in zip(sets, answers, strict=True)}

    def _training(self, layers: Sequence[int], c: float) -> TrainingSet:
        # Features scaled by s under C are the unscaled ones under s²C.
        text = self._features * np.sqrt(self._text.probe.penalty / c)

        def read(layer: int) -> Floats:
            return text if layer == _TEXT else self._task.states.read(layer)[self._state_rows]

        task, train = self._task, self._task.split("train")
        return TrainingSet(
            read, [_TEXT, *layers], self._rows[train], task.labels[train], workers=task.workers
        )
