"""The splits on which a task is audited: its own, or folds in which every item is tested once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wazn.audit.fitting.tasks.checks import check_folds
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.settings import TaskSettings
from wazn.packages.errors import InputError
from wazn.packages.spelling.keys import is_unknown_root
from wazn.packages.splits import UNUSED, held_out_units
from wazn.packages.splits.folds import deal_folds, units_to_hold_out
from wazn.packages.splits.grouping import keys_of
from wazn.packages.splits.names import FOLDS, MOST_FOLDED_ITEMS

Flaw = tuple[str, str]
"""A warning's code and message."""

_LEAST_TRAIN = 0.5
"""Of the task's own train split: with less in some fold, the folds cost more than they give."""


class Splitting(NamedTuple):
    """A task once for each of its splits, and what a reader should know about those."""

    folds: list[Task]
    flaws: list[Flaw]


def fold_count(task: Task, is_our_split: bool, settings: TaskSettings) -> int:
    """What is asked for, or else folds where wazn made the split and its test set is small."""
    return settings.folds or (FOLDS if is_our_split and _is_small(task) else 1)


def split_task(task: Task, is_our_split: bool, settings: TaskSettings) -> Splitting:
    """Folds that were not asked for give way to the task's own split if they can't be made."""
    count, tested = fold_count(task, is_our_split, settings), len(task.split("test"))
    just_one = f"only {tested:,} of the {len(task.items):,} items are tested"
    if count == 1 and not settings.folds and _is_small(task):
        advice = f"--folds {FOLDS} tests every one, and gives narrower intervals."
        message = (
            f"The bundle isn't known to have wazn's own split, so that is kept and {just_one}."
        )
        return Splitting([task], [("one-split", f"{message} {advice}")])
    if count == 1:
        return Splitting([task], [])
    try:
        return Splitting(_folds(task, count, settings), [])
    except InputError as cause:
        if settings.folds:
            raise InputError(f"{count} folds can't be made. {cause}") from cause
        reason = str(cause).replace(f" of {task.items.source}", "")
        return Splitting([task], [("one-split", f"There are no folds, so {just_one}. {reason}")])


def without_unknown_roots(folds: Sequence[Task]) -> Splitting:
    """Where roots are held out, a word whose root is unknown may be any other's relative."""
    items = folds[0].items
    if not any("root" in held_out_units(fold.items) for fold in folds):
        return Splitting(list(folds), [])
    cells = (items.get(name) for name in ("root", "surface", "pos"))
    unknown = np.array(list(map(is_unknown_root, *cells, strict=True)))
    unknown &= [not keys for keys in keys_of(items, "root")]  # its candidates hold it out
    if not unknown.any():
        return Splitting(list(folds), [])
    splits = (np.where(unknown, UNUSED, fold.items["split"]).tolist() for fold in folds)
    message = (
        f"{unknown.sum():,} of {len(items):,} items are left out, since their root is unknown and "
        "a relative could lie in another split. To use them, give their roots, or NTWS for a word "
        "that has none."
    )
    kept = [fold.with_column("split", split) for fold, split in zip(folds, splits, strict=True)]
    return Splitting(with_tests(kept), [("placeholder-roots", message)])


def with_tests(folds: Sequence[Task]) -> list[Task]:
    """Those that have something to test. If none has, one is kept for the checks to refuse."""
    return [fold for fold in folds if len(fold.split("test"))] or [folds[0]]


def held_out_in(folds: Sequence[Task]) -> tuple[str, ...]:
    """What is new in the test split of every fold."""
    first, *others = (held_out_units(fold.items) for fold in folds)
    return tuple(unit for unit in first if all(unit in units for units in others))


def _is_small(task: Task) -> bool:
    return len(task.items) <= MOST_FOLDED_ITEMS


def _folds(task: Task, count: int, settings: TaskSettings) -> list[Task]:
    if (groups := len(set(task.groups))) < count:
        raise InputError(f"The items form only {groups} groups, such as roots.")
    units = units_to_hold_out(task.items, task.target)
    splits = deal_folds(units, task.items[task.target], count, settings.seed)
    least, own = min(split.count("train") for split in splits), len(task.split("train"))
    if least < (1 if settings.folds else _LEAST_TRAIN * own):
        shared = " and ".join(f"{name}s" for name in units if name != "group") or "groups"
        raise InputError(
            f"The items share so many {shared} that a fold would keep only {least:,} to train on, "
            f"where the bundle's own split has {own:,}."
        )
    folds = [task.with_column("split", split) for split in splits]
    check_folds(folds)
    return folds
