"""Record what each split's probes answered, and put it together as a report stores it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from statistics import median_low
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wazn.audit.fitting.layers import LayerProbes
from wazn.audit.fitting.probes.kinds import Probe
from wazn.audit.fitting.probes.penalties import code_lengths
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.tasks.task import Task
from wazn.packages.arrays import Floats, Ints
from wazn.packages.progress import hidden
from wazn.packages.report.findings import Evidence, Fold, LayerSet, Predictions, ProbeName, Role
from wazn.packages.report.findings.evidence import BY, FOLD, SPLIT_LETTERS
from wazn.packages.report.findings.probe_names import at_penalty
from wazn.packages.runtime.blas import blas_threads

_ITEM_COLUMNS = ("id", "surface", "group", "row")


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
            name, role = (
                at_penalty(ProbeName.of(selected), step),
                at_penalty(Role.selected(k), step),
            )
            self.add(name, tried.probe, answers, role)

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


def stored_predictions(
    records: Sequence[Record],
    evidence: Evidence,
    columns: Sequence[str] = (),
    breakdown: Sequence[str] = (),
    **source: str,
) -> Predictions:
    """A task's test predictions, with all that it takes to score them and to fit them again.

    The records are of the task's folds. Where those chose different probes for a role, the answers
    are stored under the role's name. `columns` and `breakdown` name further columns to keep.
    """
    task = records[0].task
    tested = np.concatenate([record.task.split("test") for record in records])
    order = np.argsort(tested)
    parts, name_of = _pooled_names(records)

    def penalties(parameter: str) -> dict[str, float]:
        values = {name: _penalties(records, names, parameter) for name, names in parts.items()}
        return {name: median_low(by_fold) for name, by_fold in values.items() if by_fold}

    def pooled(tables: Sequence[Mapping[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
        return {
            name: np.concatenate([t[n] for t, n in zip(tables, names, strict=True)])[order]
            for name, names in parts.items()
            if all(n in t for t, n in zip(tables, names, strict=True))
        }

    return Predictions(
        task.bundle,
        task.target,
        items=_test_items(records, tested[order], columns, breakdown),
        classes=task.classes,
        truth=task.labels[tested[order]],
        probes=pooled([record.answers for record in records]),
        bits=pooled([record.bits for record in records]),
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


def _test_items(
    records: Sequence[Record], tested: Ints, columns: Sequence[str], breakdown: Sequence[str]
) -> dict[str, Any]:
    test = records[0].task.take(tested.tolist())
    items = test.items.with_columns(row=list(map(str, test.rows)))
    names = [*_ITEM_COLUMNS, *(name for name in ("sentence", *columns) if any(items.get(name)))]
    kept = {name: items.get(name) for name in names}
    kept |= {f"{BY}{name}": items[name] for name in breakdown}
    if len(records) > 1:
        fold_of = {i: str(n) for n, r in enumerate(records, 1) for i in r.task.split("test")}
        kept[FOLD] = [fold_of[item] for item in tested]
    return kept
