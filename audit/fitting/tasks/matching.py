"""Put several bundles' tasks on the items that they share, under one split."""

from collections import Counter
from collections.abc import Sequence

from wazn.audit.fitting.tasks.checks import check_task
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.inference.pairing import merged_groups, rows_if_alike, shared_rows
from wazn.packages import splits
from wazn.packages.errors import InputError, first_few


def match_tasks(tasks: Sequence[Task], is_folded: bool) -> tuple[list[Task], str | None]:
    """One target's tasks on one list of items with one split, and what was left out, if anything.

    A test item is one in every bundle, and no other item is in any bundle's test split. So no probe
    is tested on what it could have learnt, and none has more to learn from than another.
    Tasks that will be given folds needn't agree on their splits.
    """
    if len(tasks) == 1:
        return list(tasks), None
    target, names = tasks[0].target, " and ".join(task.items.source for task in tasks)
    tables = [
        task.items.with_columns(**{"is test": [str(s == "test") for s in task.items["split"]]})
        for task in tasks
    ]
    rows = shared_rows(tables, target, *([] if is_folded else ["is test"]))
    matched = [task.take(shared.tolist()) for task, shared in zip(tasks, rows, strict=True)]
    # An item that any bundle has in dev goes there, so the bundles' order doesn't matter.
    split = list(map(min, zip(*(task.items["split"] for task in matched), strict=True)))
    split = list(matched[0].items["split"]) if is_folded else split
    group = merged_groups([task.items for task in matched])
    matched = [task.with_column("split", split).with_column("group", group) for task in matched]
    if rows_if_alike(tables, target, *([] if is_folded else ["split"])) is not None:
        return matched, None
    words, labelled = (shared_rows(tables, *columns).shape[1] for columns in ([], [target]))
    if not labelled:
        what = f"give none of their shared items the same {target}" if words else "share no item"
        raise InputError(f"{names} {what}, and a contrast pairs probes on the same test items.")
    moved, sizes, parts = labelled - len(split), Counter(split), ""
    if not is_folded:
        _check_matched(matched[0], names, moved)
        parts = f": {sizes['train']:,} train, {sizes['dev']:,} dev and {sizes['test']:,} test"
    account = (
        f"The bundles' items or splits differ, so all probes are trained and tested on the "
        f"{len(split):,} items that they share{parts}. They have "
        f"{first_few(f'{len(task.items):,} ({task.bundle})' for task in tasks)}."
    )
    if moved:
        account += f" Being in one bundle's test split but not another's rules out {moved:,}."
    if words > labelled:
        account += f" Disagreement on the {target} rules out {words - labelled:,}."
    return matched, account


def _check_matched(task: Task, names: str, moved: int) -> None:
    remedy = "Build them from the same data and seed, or from one file made by `wazn split`."
    if moved and "test" not in task.items["split"]:
        raise InputError(
            f"{names} share no test item: one trains on words that another tests, so pairing them "
            f"would leak. {remedy}"
        )
    is_test = [str(split == "test") for split in task.items["split"]]
    if leaking := splits.crossing(task.items["group"], is_test):
        raise InputError(
            f"The splits of {names} differ, and pairing them would leak: {len(leaking):,} groups "
            f"({first_few(leaking, 5)}) would be both trained on and tested. {remedy}"
        )
    try:
        check_task(task)
    except InputError as error:
        cause = str(error).replace(task.items.source, "the shared items")
        raise InputError(f"{names} share too little. {cause} {remedy}") from error
