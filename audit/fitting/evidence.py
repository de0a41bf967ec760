"""Record what each split's probes answered, and put it together as a report stores it."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median_low
from typing import Any

import numpy as np

from wazn.audit.fitting.layers import LayerProbes
from wazn.audit.fitting.probes.kinds import Probe
from wazn.audit.fitting.tasks.task import Task
from wazn.packages.arrays import Ints
from wazn.packages.report.findings import Evidence, Fold, LayerSet, Predictions, ProbeName, Role
from wazn.packages.report.findings.evidence import FOLD, SPLIT_LETTERS

_ITEM_COLUMNS = ("id", "surface", "group", "row")


class Record:
    """One split's test predictions and measurements, by the probes' names."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.fold = Fold("".join(SPLIT_LETTERS[name] for name in task.items["split"]))
        self.answers: dict[str, Ints] = {}
        self.probes: dict[str, Probe] = {}
        """How each linear probe was fitted."""
        self.controls: dict[int, list[LayerSet]] = {}

    def add(self, name: str, probe: Probe | None, answers: Ints, role: str | None = None) -> None:
        self.answers[name] = answers
        if probe:
            self.probes[name] = probe
        if role:
            self.fold.roles[role] = name

    def add_sets(
        self, probes: LayerProbes, sets: Sequence[LayerSet], role: str | None = None
    ) -> None:
        for layers, answers in zip(sets, probes.predict(sets), strict=True):
            self.add(ProbeName.of(layers), probes.probe_for(len(layers)), answers, role)

    def add_curve(self, probes: LayerProbes) -> None:
        curve, singles = probes.curve, [(layer,) for layer in range(self.task.layers)]
        self.add_sets(probes, singles)
        self.add_sets(probes, [curve.top(1)], Role.BEST_LAYER)
        dev_scores = curve.rankings["dev"].tolist()
        self.fold.dev_scores.update(zip(map(ProbeName.of, singles), dev_scores, strict=True))
        self.fold.separation.extend(curve.rankings["separation"].tolist())
        self.fold.cka.extend(curve.rankings["cka"].tolist())


def stored_predictions(
    records: Sequence[Record], evidence: Evidence, columns: Sequence[str] = (), **source: str
) -> Predictions:
    """A task's test predictions, with all that it takes to score them and to fit them again.

    The records are of the task's folds. Where those chose different probes for a role, the answers
    are stored under the role's name. `columns` are further columns of the items to keep.
    """
    task = records[0].task
    tested = np.concatenate([record.task.split("test") for record in records])
    order = np.argsort(tested)
    parts, name_of = _pooled_names(records)

    def penalties(parameter: str) -> dict[str, float]:
        values = {name: _penalties(records, names, parameter) for name, names in parts.items()}
        return {name: median_low(by_fold) for name, by_fold in values.items() if by_fold}

    def pooled(names: Sequence[str]) -> Ints:
        answers = [record.answers[name] for record, name in zip(records, names, strict=True)]
        return np.concatenate(answers)[order]

    return Predictions(
        task.bundle,
        task.target,
        items=_test_items(records, tested[order], columns),
        classes=task.classes,
        truth=task.labels[tested[order]],
        probes={name: pooled(names) for name, names in parts.items()},
        contests=[
            [name_of[Role.selected(k)], *map(ProbeName.of, controls)]
            for k, controls in records[0].controls.items()
        ],
        source={"view": str(task.states.view), **source},
        alphas=penalties("alpha"),
        cs=penalties("c"),
        evidence=replace(evidence, folds=[_fold(record, records) for record in records]),
    )


def _pooled_names(records: Sequence[Record]) -> tuple[dict[str, list[str]], dict[str, str]]:
    """For each stored probe, its name in every fold; and for each role, its stored probe."""
    shared = (name for name in records[0].answers if all(name in r.answers for r in records))
    parts, name_of = {name: [name] * len(records) for name in shared}, {}
    for role in records[0].fold.roles:
        chosen = [record.fold.roles[role] for record in records]
        name_of[role] = chosen[0] if len(set(chosen)) == 1 else role
        parts[name_of[role]] = chosen
    return parts, name_of


def _penalties(records: Sequence[Record], names: Sequence[str], parameter: str) -> list[float]:
    probes = (record.probes.get(name) for record, name in zip(records, names, strict=True))
    return list(filter(None, (probe.value_of(parameter) for probe in probes if probe)))


def _fold(record: Record, records: Sequence[Record]) -> Fold:
    if len(records) == 1:
        return record.fold
    return replace(record.fold, penalties={n: probe.penalty for n, probe in record.probes.items()})


def _test_items(records: Sequence[Record], tested: Ints, columns: Sequence[str]) -> dict[str, Any]:
    test = records[0].task.take(tested.tolist())
    items = test.items.with_columns(row=list(map(str, test.rows)))
    names = [*_ITEM_COLUMNS, *(name for name in ("sentence", *columns) if any(items.get(name)))]
    kept = {name: items.get(name) for name in names}
    if len(records) > 1:
        fold_of = {i: str(n) for n, r in enumerate(records, 1) for i in r.task.split("test")}
        kept[FOLD] = [fold_of[item] for item in tested]
    return kept
