"""Pose a task whose probes are trained on some items and tested on others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from wazn.audit.fitting.tasks.loading import load_task
from wazn.audit.fitting.tasks.task import Task
from wazn.packages.bundle import Bundle
from wazn.packages.errors import InputError, first_few
from wazn.packages.report.findings.evidence import AWAY, HOME, SIDE
from wazn.packages.splits import UNUSED
from wazn.packages.splits.grouping import find_links, sentences_of
from wazn.packages.tables.table import Table


@dataclass(frozen=True)
class TransferTask:
    """`both` has the items of both kinds, each with its `SIDE`."""

    both: Task
    trained_on: str
    tested_on: str
    left_out: int
    """Items of the other kind that were too like those of train or dev to be tested."""

    def at_home(self) -> Task:
        """Tested on the kind of item that it is trained on."""
        return self._tested_on(HOME)

    def away(self) -> Task:
        """Tested on the other kind."""
        return self._tested_on(AWAY)

    def _tested_on(self, side: str) -> Task:
        items = self.both.items
        is_other = (np.array(items["split"]) == "test") & (np.array(items[SIDE]) != side)
        return self.both.with_column("split", np.where(is_other, UNUSED, items["split"]).tolist())


def transfer_task(
    task: Task, bundles: Mapping[str, Bundle], train_on: str | None, test_on: str | None
) -> TransferTask:
    """`test_on` is `COLUMN=VALUE`, or the name of another of the `bundles`."""
    if test_on is None or test_on not in bundles:
        return within(task, train_on, test_on)
    other, view = bundles[test_on], task.states.view
    _check_one_model(bundles[task.bundle], other)
    target = load_task(other, test_on, task.target, other.view(view.position, view.site))
    return _across(task, target, train_on)


def within(task: Task, train_on: str | None, test_on: str | None) -> TransferTask:
    """Between items of one bundle, given as `COLUMN=VALUE`. A side left out is all the rest."""
    sides = [None if side is None else _matching(task.items, side) for side in (train_on, test_on)]
    source, target = (
        ~np.array(sides[1 - i]) if side is None else side for i, side in enumerate(sides)
    )
    tested = np.flatnonzero(target & (np.array(task.items["split"]) == "test"))
    return _joined(
        task.take(np.flatnonzero(source).tolist()),
        task.take(tested.tolist()),
        train_on or "the other items",
        test_on or "the other items",
    )


def _across(source: Task, target: Task, train_on: str | None) -> TransferTask:
    """From one bundle to all the new items of another, whatever its own split."""
    if train_on is not None:
        source = source.take(np.flatnonzero(_matching(source.items, train_on)).tolist())
    states = source.states.followed_by(target.states)
    shifted = replace(target, rows=target.rows + source.states.rows)
    return _joined(
        replace(source, states=states), shifted, train_on or source.bundle, target.bundle
    )


def _matching(items: Table, condition: str) -> np.ndarray:
    """Which items meet `COLUMN=VALUE` or `COLUMN=VALUE,VALUE`, whatever the letter case."""
    column, equals, values = (part.strip() for part in condition.partition("="))
    if not equals:
        raise InputError(f"{condition!r} is not of the form COLUMN=VALUE.")
    cells = np.array([cell.casefold() for cell in items[column.lower()]])
    wanted = [value.strip().casefold() for value in values.split(",")]
    if absent := [value for value in wanted if value not in cells]:
        present = first_few(sorted(set(items[column.lower()]) - {""}))
        raise InputError(
            f"No labelled item of {items.source} has {column} = {absent[0]}. It has {present}."
        )
    return np.isin(cells, wanted)


def _check_one_model(first: Bundle, second: Bundle) -> None:
    """A probe's weights mean nothing in another model's states."""
    traits = {"shape": [(bundle.layers, bundle.width) for bundle in (first, second)]}
    for key in ("name", "sha256"):
        if all(stated := [bundle.stated("model", key) for bundle in (first, second)]):
            traits["model"] = stated  # a digest overrules the names
    if unlike := [(name, pair) for name, pair in traits.items() if pair[0] != pair[1]]:
        name, (ours, theirs) = unlike[0]
        raise InputError(
            f"A probe carries over only within one model, but {first.path} has the {name} {ours} "
            f"and {second.path} has {theirs}."
        )


def _joined(source: Task, target: Task, trained_on: str, tested_on: str) -> TransferTask:
    seen = source.items.take(source.split("train", "dev").tolist())
    new = target.take(_unrelated(target.items, seen))
    if not len(new.items):
        raise InputError(
            f"Nothing is left to test on {tested_on}: of its {len(target.items):,} test items, all "
            f"share a root, a word or a sentence with the train or dev items of {trained_on}."
        )
    items = _stacked(source.items, new.items.with_columns(split=["test"] * len(new.items)))
    sides = [HOME] * len(source.items) + [AWAY] * len(new.items)
    items = items.with_columns(**{SIDE: sides})
    both = replace(source, items=items, rows=np.concatenate([source.rows, new.rows]))
    left_out = len(target.items) - len(new.items)
    return TransferTask(both, trained_on, tested_on, left_out)


def _unrelated(items: Table, seen: Table) -> Sequence[int]:
    """The items that share no root, lemma, word or sentence with any of `seen`."""
    table = _stacked(seen, items)
    links = [
        [*keys, *[("sentence", sentence)] * bool(sentence)]
        for keys, sentence in zip(find_links(table, "root"), sentences_of(table), strict=True)
    ]
    taken = set(chain.from_iterable(links[: len(seen)]))
    return [row for row, keys in enumerate(links[len(seen) :]) if taken.isdisjoint(keys)]


def _stacked(first: Table, second: Table) -> Table:
    names = dict.fromkeys([*first.columns, *second.columns])
    return Table({name: [*first.get(name), *second.get(name)] for name in names}, first.source)
