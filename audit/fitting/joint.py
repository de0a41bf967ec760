"""Conditional probing: the text and some layers together, against the text alone.

Hewitt, Ethayarajh, Liang and Manning, "Conditional probing: measuring usable information beyond a
baseline" (2021). The joint probe is a logistic regression in which the text keeps the penalty that
suited it alone, and the layers get one of their own.
"""

from collections.abc import Sequence

import numpy as np

from wazn.audit.fitting.probes.kinds import KINDS, TEXT, Probe
from wazn.audit.fitting.probes.penalties import search_penalty
from wazn.audit.fitting.probes.prober import Prober
from wazn.audit.fitting.probes.training import TrainingSet
from wazn.audit.fitting.record import Record
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.fitting.text import TextBaseline
from wazn.audit.selection.ranking import ranking_in, top_layers
from wazn.audit.settings import ProbeSettings
from wazn.packages.arrays import Floats, Ints
from wazn.packages.report.findings import LayerSet, ProbeName, Reads, Role
from wazn.packages.report.findings.probe_names import at_penalty


def add_joint_probes(
    record: Record,
    text: TextBaseline,
    selected: Sequence[LayerSet],
    rank_by: str,
    settings: ProbeSettings,
    resources: Resources,
) -> None:
    """One for each selected set of layers, and one for every single layer at the best's penalty."""
    joint = JointTask(record.task, text, resources)
    best, _ = top_layers(ranking_in(record.fold, rank_by), 1)
    probe = add_tuned(record, joint, best, Role.with_text(1), settings)
    if others := [(layer,) for layer in range(record.task.layers) if (layer,) != best]:
        sets = [(TEXT, *layers) for layers in others]
        answers = joint.prober(others).predict(sets, joint.rows_of("test"), probe)
        for single, predictions in zip(others, answers, strict=True):
            record.add(ProbeName.of(single, Reads.WITH_TEXT), probe, predictions)
    for layers in selected:
        if len(layers) > 1:
            add_tuned(record, joint, layers, Role.with_text(len(layers)), settings)


def add_tuned(
    record: Record, joint: JointTask, layers: LayerSet, role: str, settings: ProbeSettings
) -> Probe:
    """Record the text with these layers, under the best penalty on dev and the nearby ones."""
    penalties = [settings.c] if settings.c else KINDS["logistic"].penalties
    search = search_penalty(
        joint.prober([layers]),
        [(TEXT, *layers)],
        list(map(joint.probe, penalties)),
        record.task.held_out("dev"),
        *map(joint.rows_of, ("dev", "test")),
    )
    name = ProbeName.of(layers, Reads.WITH_TEXT)
    record.add(name, search.best.probe, search.best.answers[0], role)
    record.add_bits(name, search.test_scores)
    for step, (probe, _, answers) in search.nearby.items():
        record.add(at_penalty(name, step), probe, answers[0], at_penalty(role, step))
    return search.best.probe


class JointTask:
    """Items share a row here only if both their states and their text are the same."""

    def __init__(self, task: Task, text: TextBaseline, resources: Resources) -> None:
        self._task, self._text, self._resources = task, text, resources
        pairs, self._rows = np.unique([task.rows, text.rows], axis=1, return_inverse=True)
        self._state_rows, self._features = pairs[0], text.features[pairs[1]]

    def probe(self, c: float) -> Probe:
        return Probe("logistic", c, text_c=self._text.probe.penalty)

    def rows_of(self, split: str) -> Ints:
        return self._rows[self._task.split(split)]

    def scores(self, sets: Sequence[LayerSet], split: str, c: float) -> Floats:
        """The decision values [set, class, item] of the text with each set."""
        with_text = [(TEXT, *layers) for layers in sets]
        return self.prober(sets).scores(with_text, self.rows_of(split), self.probe(c))

    def prober(self, sets: Sequence[LayerSet]) -> Prober:
        """For the text with any of these sets."""
        task, layers = self._task, sorted(set().union(*sets))

        def read(layer: int) -> Floats:
            return self._features if layer == TEXT else task.states.read(layer)[self._state_rows]

        labels = task.labels[task.split("train")]
        training = TrainingSet(read, [TEXT, *layers], self.rows_of("train"), labels)
        return Prober(training, self._resources)
