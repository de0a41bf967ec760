"""From bundles to tasks."""

import numpy as np

from wazn.audit.bundles import is_study
from wazn.audit.fitting.tasks.states import States
from wazn.audit.fitting.tasks.task import Task
from wazn.packages.bundle import Bundle, Position, View
from wazn.packages.report.findings.evidence import TOKENS


def all_items(bundle: Bundle, name: str, view: View) -> Task:
    """A bundle's items with their states at `view`, before any target is chosen."""
    items = bundle.items.with_columns(**{TOKENS: _token_counts(bundle)})
    return Task(name, "", items, bundle.rows, States.of(bundle, view))


def load_task(bundle: Bundle, name: str, target: str, view: View) -> Task:
    """The task of predicting `target` from the states at `view`.

    Unlabelled items are left out, and so are a study's prompts that state their labels.
    """
    task = all_items(bundle, name, view)
    return (task.where(kind="word") if is_study(bundle) else task).labelled(target)


def _token_counts(bundle: Bundle) -> list[str]:
    """Of each item's word, unless the bundle located none."""
    if not bundle.has("tokens/span") or all(v.position is Position.FINAL for v in bundle.views):
        return [""] * len(bundle.items)
    return list(map(str, np.diff(bundle.array("tokens/span")[bundle.rows], axis=1).ravel()))
