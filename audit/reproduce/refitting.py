"""Fit a report's recorded probes again, each on its own split and with its own penalty."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched, groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wazn.audit.fitting.conditions import matched_tasks
from wazn.audit.fitting.joint import JointTask
from wazn.audit.fitting.planning import pose
from wazn.audit.fitting.probes.kinds import Probe
from wazn.audit.fitting.probes.prober import Prober
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.study.curves import Question, question_task
from wazn.audit.fitting.study.measuring import real_to_nonce
from wazn.audit.fitting.tasks.states import States
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.fitting.text import fit_text_baselines, strongest
from wazn.audit.settings import Settings
from wazn.packages.arrays import Floats, Ints
from wazn.packages.bundle import Bundle
from wazn.packages.errors import InputError
from wazn.packages.report.findings import Command, Predictions, ProbeName, Purpose, Reads

_SOLVER_ERROR = 1e-5
"""Of a typical gap between a probe's scores: what another processor may change."""
_SETS_AT_ONCE = 64
_SHAKE_STEPS = 4
"""Of float16, whose rounding moves a value by at most half a step."""


class Refitted(NamedTuple):
    name: ProbeName
    answers: Ints
    plausible: NDArray[np.bool_]
    """[class, item]: the labels that win, or nearly."""


def recorded_task(
    stored: Predictions, command: Command, bundles: Mapping[str, Bundle], settings: Settings
) -> Task:
    """The task that one split's predictions come from."""
    source, view, bundle = stored.source, stored.view, bundles[stored.bundle]
    if view is None:
        raise InputError(f"Its predictions of {stored.target} name no view.")
    if command is Command.CONTRAST:
        task = matched_tasks(bundles, stored.target, settings.tasks)[0][stored.bundle]
        task = replace(task, states=States.of(bundle, view))
    elif "kind" in source:
        question = Question(source["kind"], source["lexicality"], stored.target)
        task = question_task(bundle, stored.bundle, view, question, settings.seed)
    elif stored.is_for(Purpose.TRANSFER) and not (settings.train_on or settings.test_on):
        task = real_to_nonce(bundle, stored.bundle, view).folds[0]
    else:
        task, _ = pose(bundles, stored.bundle, stored.target, view, settings)
    if stored.evidence:
        return task.with_column("split", stored.evidence.folds[0].splits())
    return task


@dataclass
class Refit:
    """The probes of one split's predictions. The states may be `rounded` to float16."""

    stored: Predictions
    task: Task
    rounded: bool
    settings: Settings

    def fit(self, names: Sequence[ProbeName], split: str) -> Iterator[Refitted]:
        """What the probes answer on a split's items."""
        classes = np.unique(self.task.labels[self.task.split("train")])
        in_order = sorted(names, key=lambda n: (n.reads, len(n.layers), self._probe(n).penalty))
        for _, alike in groupby(in_order, lambda n: (n.reads, len(n.layers), self._probe(n))):
            for batch in batched(alike, _SETS_AT_ONCE, strict=False):
                fits = self._scores(batch, split)
                for name, scores, moved in zip(batch, fits[0], fits[-1] - fits[0], strict=True):
                    plausible = np.zeros((len(self.task.classes), scores.shape[1]), bool)
                    plausible[classes] = scores >= scores.max(axis=0) - _near(scores, moved)
                    yield Refitted(name, classes[scores.argmax(axis=0)], plausible)

    def _probe(self, name: ProbeName) -> Probe:
        if not set(name.layers) <= set(range(self.task.layers)):
            raise InputError(f"{self.stored.bundle} has no {ProbeName.of(name.layers)}.")
        alpha, c = self.stored.alphas.get(name), self.stored.cs.get(name, 1.0)
        Settings(probe="ridge", alpha=alpha, c=c)  # which refuses a penalty beyond all reason
        return Probe("ridge", alpha) if alpha else Probe("logistic", c)

    def _scores(self, names: Sequence[ProbeName], split: str) -> list[Floats]:
        """[probe, class, item], for each of `_tasks`."""
        sets, probe = [name.layers for name in names], self._probe(names[0])
        if names[0].reads is Reads.WITH_TEXT:
            return [joint.scores(sets, split, probe.penalty) for joint in self._joint_tasks]
        rows = self.task.rows[self.task.split(split)]
        return [prober.scores(sets, rows, probe) for prober in self._probers]

    @cached_property
    def _tasks(self) -> list[Task]:
        """On the states as they are and then, if they were rounded, shaken."""
        task, states = self.task, self.task.states
        moved = replace(states, read=lambda layer: shaken(states.read(layer), layer))
        return [task, replace(task, states=moved)] if self.rounded else [task]

    @cached_property
    def _probers(self) -> list[Prober]:
        return [Prober(task.training()) for task in self._tasks]

    @cached_property
    def _joint_tasks(self) -> list[JointTask]:
        resources = Resources().quiet()
        text = strongest(fit_text_baselines(self.task, self.settings.probing, resources))
        return [JointTask(task, text, resources) for task in self._tasks]


def shaken(states: Floats, layer: int) -> Floats:
    """With noise like the error of rounding to float16, but up to eight times as large.

    As in rounding, equal values of a feature move alike, so a constant feature stays constant.
    """
    rng, half = np.random.default_rng([0, layer]), states.astype(np.float16)
    noise = rng.integers(-_SHAKE_STEPS, _SHAKE_STEPS + 1, 1 << 16, np.int8)
    steps = noise[half.view(np.uint16) + rng.integers(0, 1 << 16, half.shape[1], np.uint16)]
    step = np.spacing(np.abs(half).clip(max=1 << 15)).astype(np.float32)
    limit = float(np.finfo(np.float16).max)
    return np.asarray((half + steps * step).clip(-limit, limit), np.float32)


def _near(scores: Floats, moved: Floats) -> float:
    """The widest gap that counts as a tie. Both arrays are [class, item].

    That is eight times what rounding typically moves a gap by, or twice the most that it moves any.
    """
    changes = np.ptp(moved, axis=0)
    floor = _SOLVER_ERROR * np.ptp(scores, axis=0).mean()
    return float(max(np.sqrt(np.mean(changes**2)), changes.max() / 4, floor))
