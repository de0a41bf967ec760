"""Find the items that several tables share, so that answers can be paired on them."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import reduce
from operator import and_

import numpy as np

from wazn.packages import splits
from wazn.packages.arrays import Ints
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


def items_digest(items: Table, target: str) -> str:
    """Equal for tables that differ only in the order of their words, labels and splits."""
    (identities,) = _identities([items.with_columns(id=[""] * len(items))])
    rows = sorted(map(repr, zip(identities, items[target], items["split"], strict=True)))
    return hashlib.sha256("\n".join(rows).encode()).hexdigest()


def merged_groups(tables: Sequence[Table]) -> list[str]:
    """For tables of the same items in one order: what any of them keeps together stays together."""
    groups = zip(*(table["group"] for table in tables), strict=True)
    return [str(name) for _, name in splits.connect([list(enumerate(row)) for row in groups])]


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
