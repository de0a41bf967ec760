"""Pool the records of a task's folds, as a report stores them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median_low
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wazn.audit.fitting.record import Record
from wazn.packages.arrays import Ints
from wazn.packages.report.findings import Evidence, Fold, Predictions, ProbeName, Role
from wazn.packages.report.findings.evidence import BY, FOLD

_ITEM_COLUMNS = ("id", "surface", "group", "row")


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
