"""Refit the probes on layers, and excuse a changed prediction only where it is a near tie.

How near is measured for each probe, by fitting it once more on shaken states (see rounding.py).
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from wazn.audit.contrast.conditions import matched_tasks
from wazn.audit.inference.scoring import MACRO_F1
from wazn.audit.jobs import pose
from wazn.audit.probes.fitting import TrainingSet
from wazn.audit.probes.kinds import Probe
from wazn.audit.reproduce.outcome import Reproduction
from wazn.audit.reproduce.rerun import command_of
from wazn.audit.reproduce.rounding import shaken
from wazn.audit.reproduce.stored_task import is_about
from wazn.audit.settings import Settings
from wazn.audit.study.curves import Question, question_task
from wazn.audit.tasks.states import States
from wazn.audit.tasks.task import Task
from wazn.packages.arrays import Floats, Ints
from wazn.packages.bundle import Bundle
from wazn.packages.errors import InputError
from wazn.packages.report.findings import Findings, Predictions, ProbeName, Reads

DEV_SCORES = ("layers.dev_macro_f1", "embeddings.dev_macro_f1", "curves.points.dev_macro_f1")
"""The kinds of value that are checked here, where the states are rounded."""

_SOLVER_ERROR = 1e-5
"""Of a typical gap between a probe's scores: what another processor may change."""
_SETS_AT_ONCE = 64


def check_probes(
    result: Reproduction,
    stated: Findings,
    fresh: Findings,
    bundles: Mapping[str, Bundle],
    rounded: Sequence[str],
    settings: Settings,
) -> None:
    """Count the predictions that flip in the `fresh` run, and name those that shouldn't."""
    is_matched = command_of(stated) == "contrast"
    for stored in stated.predictions:
        again = next((other for other in fresh.predictions if _same_task(stored, other)), None)
        if again is None or stored.bundle not in bundles:  # which the values' comparison tells
            continue
        is_rounded = stored.bundle in rounded or settings.test_on in rounded
        refit = _Refit(stored, bundles, is_rounded, settings, is_matched)
        disputed = []
        for name, labels in zip(stored.names, stored.probes.values(), strict=True):
            if name.reads is Reads.LINEAR:
                is_same = name in again.probes and np.array_equal(labels, again.probes[name])
                disputed += [name] * (not is_same)
                result.refitted += len(labels)
            elif name in again.probes and stated.method == fresh.method:
                result.flipped += int((labels != again.probes[name]).sum())
                result.refitted += len(labels)
        for probe, flips, clear in refit.flips(disputed) if disputed else ():
            result.flipped += flips
            if clear:
                result.differences.append(
                    f"{stored.bundle}, {stored.target}: {clear:,} predictions of the probe on "
                    f"{probe} are not the refitted probe's, and are no near ties."
                )
        if stored.bundle in rounded and not is_matched:  # a contrast states no dev score
            rows = zip(_dev_scores(stated, stored), refit.dev_scores(), strict=True)
            result.differences += [
                f"{place}.dev_macro_f1 is {score:.7g}, and we get {ours:.7g} ± {slack:.2g}."
                for (place, score), (ours, slack) in rows
                if abs(score - ours) > slack + 1e-9
            ]


def _same_task(first: Predictions, second: Predictions) -> bool:
    about = [(p.bundle, p.target, p.source, list(p.classes)) for p in (first, second)]
    return about[0] == about[1] and np.array_equal(first.truth, second.truth)


def _dev_scores(found: Findings, stored: Predictions) -> Iterator[tuple[str, float]]:
    for name in ("layers", "embeddings"):
        for index, row in enumerate(getattr(found, name)):
            if is_about(row, stored):
                yield f"{name}[{index}]", row.dev_macro_f1
    for index, curve in enumerate(found.curves):
        if is_about(curve, stored):
            for number, point in enumerate(curve.points):
                yield f"curves[{index}].points[{number}]", point.dev_macro_f1


@dataclass
class _Refit:
    """The probes of one set of stored predictions, on the bundle at hand."""

    _stored: Predictions
    _bundles: Mapping[str, Bundle]
    _rounded: bool
    _settings: Settings
    _matched: bool
    """Whether they were fitted on the items that all the bundles share."""

    def flips(self, names: Sequence[ProbeName]) -> Iterator[tuple[str, int, int]]:
        """For each probe: its name, its flipped predictions, and those that are no near tie."""
        for name, best, plausible in self._fit(names, "test"):
            stated = self._stored.probes[name]
            clear = ~plausible[stated, np.arange(len(stated))]
            yield name, int((stated != best).sum()), int(clear.sum())

    def dev_scores(self) -> Iterator[tuple[float, float]]:
        """Each layer's dev macro-F1, and how far its near ties could move that."""
        dev = self._task.held_out("dev")
        names = [ProbeName.of([layer]) for layer in range(self._task.layers)]
        for _, best, plausible in self._fit(names, "dev"):
            score, moves = dev.metrics(best[None])[0, MACRO_F1], np.zeros(len(best))
            plausible[best, np.arange(len(best))] = False
            for label, item in zip(*np.nonzero(plausible), strict=True):
                (changed := best.copy())[item] = label
                moves[item] = max(moves[item], abs(dev.metrics(changed[None])[0, MACRO_F1] - score))
            # Flips in one class are not quite additive.
            yield float(score), float(moves.sum() * (1 if np.count_nonzero(moves) < 2 else 1.25))

    @cached_property
    def _task(self) -> Task:
        stored, source, view = self._stored, self._stored.source, self._stored.view
        if view is None:
            raise InputError(f"Its predictions of {stored.target} name no view.")
        if self._matched:
            task = matched_tasks(self._bundles, stored.target)[0][stored.bundle]
            return replace(task, states=States.of(self._bundles[stored.bundle], view))
        if "kind" not in source:
            return pose(self._bundles, stored.bundle, stored.target, view, self._settings)[0]
        question = Question(source["kind"], source["lexicality"], stored.target)
        bundle = self._bundles[stored.bundle]
        return question_task(bundle, stored.bundle, view, question, self._settings.seed)

    @cached_property
    def _trainings(self) -> list[TrainingSet]:
        """On the states as they are and then, if they were rounded, shaken."""
        task = self._task
        states = replace(task.states, read=lambda layer: shaken(task.states.read(layer), layer))
        tasks = [task, replace(task, states=states)]
        return [variant.training() for variant in tasks[: 1 + self._rounded]]

    def _fit(
        self, names: Sequence[ProbeName], split: str
    ) -> Iterator[tuple[str, Ints, NDArray[np.bool_]]]:
        """Each probe's name, its predictions, and the labels [class, item] that (nearly) win."""
        task, stored = self._task, self._stored
        rows, classes = task.rows[task.split(split)], self._trainings[0].classes

        def manner(name: ProbeName) -> tuple[int, Probe]:
            alpha, c = stored.alphas.get(name), stored.cs.get(name, 1.0)
            Settings(probe="ridge", alpha=alpha, c=c)  # which refuses a penalty beyond all reason
            return len(name.layers), Probe("ridge", alpha) if alpha else Probe("logistic", c)

        for (_, probe), same in groupby(sorted(names, key=lambda n: len(n.layers)), manner):
            alike = list(same)
            for start in range(0, len(alike), _SETS_AT_ONCE):
                batch = alike[start : start + _SETS_AT_ONCE]
                sets = [name.layers for name in batch]
                if beyond := [s for s in sets if not set(s) <= set(range(task.layers))]:
                    raise InputError(f"{stored.bundle} has no {ProbeName.of(beyond[0])}.")
                fits = [np.concatenate([*t.scores(sets, rows, probe)]) for t in self._trainings]
                for name, scores, moved in zip(batch, fits[0], fits[-1] - fits[0], strict=True):
                    plausible = np.zeros((len(task.classes), len(rows)), bool)
                    plausible[classes] = scores >= scores.max(axis=0) - _near(scores, moved)
                    yield name, classes[scores.argmax(axis=0)], plausible


def _near(scores: Floats, moved: Floats) -> float:
    """The widest gap that counts as a tie. Both arrays are [class, item].

    The first shake is eight times the rounding. So this is eight times what rounding typically
    moves a gap by, or twice the most that it moves any.
    """
    changes = np.ptp(moved, axis=0)
    floor = _SOLVER_ERROR * np.ptp(scores, axis=0).mean()
    return float(max(np.sqrt(np.mean(changes**2)), changes.max() / 4, floor))
