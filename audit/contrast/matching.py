"""Find the items that several bundles share, so that their probes can be paired on them."""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import reduce
from operator import and_

import numpy as np

from wazn.audit.tasks.checks import check_task
from wazn.audit.tasks.task import Task
from wazn.packages import splits
from wazn.packages.arrays import Ints
from wazn.packages.errors import InputError, first_few
from wazn.packages.spelling.keys import word_key
from wazn.packages.splits.grouping import sentences_of
from wazn.packages.tables.table import Table


def shared_rows(tables: Sequence[Table], *columns: str) -> Ints:
    """[table, item]: the rows of the items that all have, and that agree in these columns."""
    places = []
    for table, names in zip(tables, _identities(tables), strict=True):
        keys = list(zip(names, *map(table.get, columns), strict=True))
        order = list(zip(table.get("surface"), table.get("id"), strict=True))
        repeats: Counter[Hashable] = Counter()
        place = {}
        for row in sorted(range(len(table)), key=order.__getitem__):
            repeats[keys[row]] += 1
            place[keys[row], repeats[keys[row]]] = row
        places.append(place)
    shared = sorted(set(places[0]).intersection(*places), key=places[0].__getitem__)
    return np.array([[place[key] for key in shared] for place in places], int)


def rows_if_alike(tables: Sequence[Table], *columns: str) -> Ints | None:
    """As `shared_rows`, if the tables differ only in their order."""
    rows = shared_rows(tables, *columns)
    return rows if all(len(table) == rows.shape[1] for table in tables) else None


def merged_groups(tables: Sequence[Table]) -> list[str]:
    """For tables of the same items in one order: what any of them keeps together stays together."""
    groups = zip(*(table["group"] for table in tables), strict=True)
    return [str(name) for _, name in splits.connect([list(enumerate(row)) for row in groups])]


def match_tasks(tasks: Sequence[Task]) -> tuple[list[Task], str | None]:
    """One target's tasks on one list of items with one split, and what was left out, if anything.

    A test item is one in every bundle, and no other item is in any bundle's test split. So no probe
    is tested on what it could have learnt, and none has more to learn from than another.
    """
    if len(tasks) == 1:
        check_task(tasks[0])
        return list(tasks), None
    target, names = tasks[0].target, " and ".join(task.items.source for task in tasks)
    tables = [
        task.items.with_columns(**{"is test": [str(s == "test") for s in task.items["split"]]})
        for task in tasks
    ]
    rows = shared_rows(tables, target, "is test")
    matched = [task.take(shared.tolist()) for task, shared in zip(tasks, rows, strict=True)]
    # An item that any bundle has in dev goes there, so the bundles' order doesn't matter.
    split = list(map(min, zip(*(task.items["split"] for task in matched), strict=True)))
    group = merged_groups([task.items for task in matched])
    matched = [task.with_column("split", split).with_column("group", group) for task in matched]
    if rows_if_alike(tables, target, "split") is not None:
        check_task(matched[0])
        return matched, None
    words, labelled = (shared_rows(tables, *columns).shape[1] for columns in ([], [target]))
    if not labelled:
        what = f"give none of their shared items the same {target}" if words else "share no item"
        raise InputError(f"{names} {what}, and a contrast pairs probes on the same test items.")
    _check_matched(matched[0], names, moved := labelled - len(split))
    sizes = Counter(split)
    account = (
        f"The bundles' items or splits differ, so all probes are trained and tested on the "
        f"{len(split):,} items that they share: {sizes['train']:,} train, {sizes['dev']:,} dev and "
        f"{sizes['test']:,} test. They have "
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


def _identities(tables: Sequence[Table]) -> Sequence[Sequence[Hashable]]:
    """An item is its word in its sentence, however vocalised, and its id if the ids agree too.

    Ids are often row numbers, which differ between two files of the same words.
    """
    parts = [
        [list(map(word_key, table.get("surface"))) for table in tables],
        list(map(sentences_of, tables)),
    ]
    known = [part for part in parts if all(map(any, part))]
    words = [list(zip(*columns, strict=True)) for columns in zip(*known, strict=True)]
    if not all(map(any, parts[0])):
        return [table.get("id") for table in tables]
    with_ids = [list(zip(t.get("id"), w, strict=True)) for t, w in zip(tables, words, strict=True)]
    return max(with_ids, words, key=lambda keys: reduce(and_, map(Counter, keys)).total())
