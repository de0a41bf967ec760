"""Refuse a task that can't be probed or tested, saying why."""

from collections import Counter

from wazn.audit.fitting.tasks.task import Task
from wazn.packages.errors import InputError, first_few
from wazn.packages.splits import SPLITS

MAX_CLASSES = 2_000


def check_task(task: Task) -> None:
    """Raise an `InputError` unless every split has what it needs."""
    subject = f"The target {task.target} of {task.items.source}"
    for name in SPLITS:
        if not len(task.split(name)):
            raise InputError(f"{subject} has no labelled item in the {name} split.")
    trained = set(task.labels[task.split("train")].tolist())
    if len(trained) < 2:
        only = first_few(task.classes[label] for label in trained)
        raise InputError(f"{subject} has only one class in the train split: {only}.")
    tested = Counter(task.labels[task.split("test")].tolist())
    if 2 * sum(n for label, n in tested.items() if label in trained) < tested.total():
        raise InputError(
            f"{subject} can't be probed on this split: {len(tested.keys() - trained):,} of the "
            f"{len(tested):,} classes in test never occur in train, and a probe can only "
            "answer with a class that it has seen. Its score would measure the split, not the "
            "model. Hold out something else, with `wazn split --by`."
        )
    if len(trained) > MAX_CLASSES:
        raise InputError(f"{subject} has {len(trained):,} classes; the limit is {MAX_CLASSES:,}.")
    if len(set(task.groups[task.split("test")])) < 2:
        raise InputError(f"{subject} has one group in test, and an interval needs at least two.")
