"""Pose a task whose probes are trained on some items and tested on others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Self

import numpy as np

from wazn.audit.fitting.tasks.loading import load_task
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.settings import TaskSettings
from wazn.packages.bundle import Bundle
from wazn.packages.errors import InputError, first_few
from wazn.packages.report.findings.evidence import AWAY, HOME, SIDE
from wazn.packages.runtime.digests import seeded_hash
from wazn.packages.spelling.labels import with_labels_alike
from wazn.packages.splits import UNUSED
from wazn.packages.splits.grouping import find_links, sentences_of
from wazn.packages.tables.table import Table


@dataclass(frozen=True)
class TransferTask:
    """The items of two kinds. Probes are trained on those of `home`."""

    home: Task
    away: Task
    """Its test items are those that may be tested beside the home's own split."""
    trained_on: str
    tested_on: str
    folds: list[Task] = field(default_factory=list)
    """Both kinds together under each split, every item with its `SIDE`."""
    left_out: int = 0
    """Items of the other kind that were too like those of train or dev to be tested."""

    def on_splits(self, splits: Sequence[Task]) -> Self:
        """Under these splits of `home`. The other kind's items are tested once, where new."""
        items, is_folded = self.away.items, len(splits) > 1
        candidates = range(len(items)) if is_folded else self.away.split("test").tolist()
        new = [_unrelated(items, split, by_group=is_folded) for split in splits]
        away = [[UNUSED] * len(items) for _ in splits]
        for item in candidates:
            if places := [fold for fold in range(len(splits)) if item in new[fold]]:
                away[places[seeded_hash(0, items["group"][item]) % len(places)]][item] = "test"
        if not (tested := sum(split.count("test") for split in away)):
            raise InputError(
                f"Nothing is left to test on {self.tested_on}: of its {len(candidates):,} test "
                "items, all share a root, a word or a sentence with the train or dev items of "
                f"{self.trained_on}."
            )
        both = self._both()
        folds = [
            both.with_column("split", [*home.items["split"], *other])
            for home, other in zip(splits, away, strict=True)
        ]
        return replace(self, folds=folds, left_out=len(candidates) - tested)

    def _both(self) -> Task:
        home, away = self.home, self.away
        sides = [HOME] * len(home.items) + [AWAY] * len(away.items)
        items = with_labels_alike(_stacked(home.items, away.items)).with_columns(**{SIDE: sides})
        return replace(home, items=items, rows=np.concatenate([home.rows, away.rows]))


def tested_only_on(both: Task, side: str) -> Task:
    """One of a transfer's folds, without the other side's test items."""
    splits = np.array(both.items["split"])
    is_other = (splits == "test") & (np.array(both.items[SIDE]) != side)
    return both.with_column("split", np.where(is_other, UNUSED, splits).tolist())


def transfer_task(
    task: Task,
    bundles: Mapping[str, Bundle],
    train_on: str | None,
    test_on: str | None,
    settings: TaskSettings,
) -> TransferTask:
    """`test_on` is `COLUMN=VALUE`, or the name of another of the `bundles`."""
    if test_on is None or test_on not in bundles:
        return within(task, train_on, test_on)
    other, view = bundles[test_on], task.states.view
    _check_one_model(bundles[task.bundle], other)
    away = load_task(other, test_on, task.target, other.view(view.position, view.site), settings)
    return _across(task, away, train_on)


def within(task: Task, train_on: str | None, test_on: str | None) -> TransferTask:
    """Between items of one bundle, given as `COLUMN=VALUE`. A side left out is all the rest."""
    sides = [None if side is None else _matching(task.items, side) for side in (train_on, test_on)]
    home, away = (
        task.take(np.flatnonzero(~np.array(sides[1 - i]) if side is None else side).tolist())
        for i, side in enumerate(sides)
    )
    names = train_on or "the other items", test_on or "the other items"
    return TransferTask(home, away, *names).on_splits([home])


def _across(home: Task, away: Task, train_on: str | None) -> TransferTask:
    """From one bundle to all the new items of another, whatever its own split."""
    if train_on is not None:
        home = home.take(np.flatnonzero(_matching(home.items, train_on)).tolist())
    shifted = replace(away, rows=away.rows + home.states.rows)
    shifted = shifted.with_column("split", ["test"] * len(away.items))
    home = replace(home, states=home.states.followed_by(away.states))
    return TransferTask(home, shifted, train_on or home.bundle, away.bundle).on_splits([home])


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


def _unrelated(items: Table, home: Task, by_group: bool) -> set[int]:
    """The items that share no root, lemma, word or sentence with the home's train or dev.

    A bundle's own split already keeps its groups apart, which folds must do `by_group`.
    """
    seen = home.items.take(home.split("train", "dev").tolist())
    table = _stacked(seen, items)
    links = find_links(table, "root", table["group"] if by_group else ())
    for keys, sentence in zip(links, sentences_of(table), strict=True):
        keys += [("sentence", sentence)] if sentence else []
    taken = set(chain.from_iterable(links[: len(seen)]))
    return {row for row, keys in enumerate(links[len(seen) :]) if taken.isdisjoint(keys)}


def _stacked(first: Table, second: Table) -> Table:
    names = dict.fromkeys([*first.columns, *second.columns])
    return Table({name: [*first.get(name), *second.get(name)] for name in names}, first.source)
