"""From bundles to tasks."""

from collections.abc import Mapping, Sequence

import numpy as np

from wazn.audit.bundles import is_study
from wazn.audit.fitting.tasks.states import States
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.settings import TaskSettings
from wazn.packages.bundle import Bundle, Position, View
from wazn.packages.errors import InputError, first_few
from wazn.packages.report.findings.evidence import TOKENS
from wazn.packages.tables.choosing import rows_with
from wazn.packages.tables.missing import without_missing
from wazn.packages.tables.table import Table


def all_items(bundle: Bundle, name: str, view: View) -> Task:
    """A bundle's items with their states at `view`, before any target is chosen."""
    items = bundle.items.with_columns(**{TOKENS: _token_counts(bundle)})
    return Task(name, "", items, bundle.rows, States.of(bundle, view))


def load_task(
    bundle: Bundle, name: str, target: str, view: View, settings: TaskSettings | None = None
) -> Task:
    """The task of predicting `target` from the states at `view`.

    Unlabelled items are left out, and so are a study's prompts that state their labels.
    """
    task, settings = all_items(bundle, name, view), settings or TaskSettings(seed=0)
    if is_study(bundle):
        task = task.where(kind="word")
    for column, values in settings.keep.items():
        task = task.take(rows_with(task.items, column, values))
    labels = [*(bundle.stated("recipe", "not_missing") or ()), *settings.not_missing]
    items = without_missing(task.items, [target], labels)
    return task.with_column(target, _merged(items, target, settings.merge)).labelled(target)


def check_merge(bundles: Sequence[Bundle], targets: Sequence[str], settings: TaskSettings) -> None:
    """Each class that is to be merged must be one of some target."""
    classes = {cell for bundle in bundles for name in targets for cell in bundle.items[name]} - {""}
    known = {name.casefold() for name in classes}
    for parts in settings.merge.values():
        if strangers := [part for part in parts if part.casefold() not in known]:
            raise InputError(
                f"--merge names {strangers[0]!r}, which is no class of {' or '.join(targets)}. "
                f"The classes are {first_few(sorted(classes), 20)}."
            )


def _merged(items: Table, target: str, merge: Mapping[str, Sequence[str]]) -> list[str]:
    """A class may be named in another letter case, unless that is a class of its own."""
    classes, new = set(items[target]), {}
    for name, parts in merge.items():
        for part in parts:
            alike = (
                [part]
                if part in classes
                else [c for c in classes if c.casefold() == part.casefold()]
            )
            new.update(dict.fromkeys(alike, name))
    return [new.get(cell, cell) for cell in items[target]]


def _token_counts(bundle: Bundle) -> list[str]:
    """Of each item's word, unless the bundle located none."""
    if not bundle.has("tokens/span") or all(v.position is Position.FINAL for v in bundle.views):
        return [""] * len(bundle.items)
    return list(map(str, np.diff(bundle.array("tokens/span")[bundle.rows], axis=1).ravel()))
