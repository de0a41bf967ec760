"""Refuse a task that can't be probed or tested, saying why."""

from collections import Counter
from collections.abc import Sequence

from wazn.audit.fitting.tasks.task import Task
from wazn.packages.errors import InputError, first_few
from wazn.packages.splits import SPLITS

MAX_CLASSES = 2_000


def check_task(task: Task) -> None:
    """Raise an `InputError` unless every split has what it needs."""
    check_folds([task])


def check_folds(folds: Sequence[Task]) -> None:
    """The same for a task's folds, whose test items count together."""
    subject = f"The target {folds[0].target} of {folds[0].items.source}"
    tested: Counter[int] = Counter()
    unseen: Counter[int] = Counter()
    for fold in folds:
        trained = _trained_classes(fold, subject)
        labels = fold.labels[fold.split("test")].tolist()
        tested.update(labels)
        unseen.update(label for label in labels if label not in trained)
    if 2 * unseen.total() > tested.total():
        raise InputError(
            f"{subject} can't be probed on this split: {len(unseen):,} of the "
            f"{len(tested):,} classes in test never occur in train, and a probe can only "
            "answer with a class that it has seen. Its score would measure the split, not the "
            "model. Hold out something else, with `wazn split --by`."
        )
    if len(tested_groups(folds)) < 2:
        raise InputError(f"{subject} has one group in test, and an interval needs at least two.")


def tested_groups(folds: Sequence[Task]) -> set[str]:
    return {group for fold in folds for group in fold.groups[fold.split("test")].tolist()}


def _trained_classes(task: Task, subject: str) -> set[int]:
    for name in SPLITS:
        if not len(task.split(name)):
            raise InputError(f"{subject} has no labelled item in the {name} split.")
    trained = set(task.labels[task.split("train")].tolist())
    if len(trained) < 2:
        only = first_few(task.classes[label] for label in trained)
        raise InputError(f"{subject} has only one class in the train split: {only}.")
    if len(trained) > MAX_CLASSES:
        raise InputError(f"{subject} has {len(trained):,} classes; the limit is {MAX_CLASSES:,}.")
    return trained
