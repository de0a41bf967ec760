"""What `wazn score` and `wazn patch` both do to a table of pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from wazn.builder.data.data_files import read_data
from wazn.builder.data.items import item_ids
from wazn.builder.data.sources import Words
from wazn.builder.data.user_data import Reading
from wazn.packages.errors import InputError
from wazn.packages.splits.grouping import Key, connect
from wazn.packages.tables.choosing import kept
from wazn.packages.tables.table import Table, column_name


def read_pair_table(
    paths: Sequence[Path],
    reading: Reading,
    required: Sequence[str],
    other_names: Mapping[str, Sequence[str]],
) -> Words:
    """The rows that are to be kept, under our names, with no `required` cell empty.

    `other_names` has what else each of our columns may be called.
    """
    words = Words.from_files(read_data(paths, reading.header, splits=False), paths)
    table = words.table
    for ours, theirs in reading.columns.items():
        table = table.with_columns(**{column_name(ours): words.table[column_name(theirs)]})
    for ours, others in other_names.items():
        if sources := [table[name] for name in (ours, *others) if name in table]:
            # Several files may each have their own name for it.
            cells = [next(filter(None, row), "") for row in zip(*sources, strict=True)]
            table = table.with_columns(**{ours: cells})
    for name, values in reading.keep.items():
        table = kept(table, column_name(name), values)
    for row, texts in enumerate(zip(*(table[name] for name in required), strict=True)):
        if "" in texts:
            raise InputError(f"{table.place(row)}: {required[texts.index('')]} is empty.")
    data = words.data and words.data.stating(reading.licence, reading.credit)
    return replace(words, table=table, data=data)


def pair_groups(table: Table, shared: Sequence[Sequence[str]]) -> list[str]:
    """The table's own groups, joined wherever two rows have the same text among their `shared`.

    A pair that repeats another's text is no independent evidence.
    """
    keys: list[list[Key]] = [
        [*((1, text) for text in texts), *([(0, group)] if group else [])]
        for group, texts in zip(table.get("group"), shared, strict=True)
    ]
    names: dict[Key, str] = {}
    return [
        names.setdefault(key, str(key[1]) if key[0] == 0 else f"pair {row + 1}")
        for row, key in enumerate(connect(keys))
    ]


def as_test_items(table: Table, **columns: Sequence[str]) -> Table:
    """With what a bundle needs. A user's column that is in the way becomes `own_NAME`."""
    columns |= {"split": ["test"] * len(table)}
    taken = {"row", *columns} - {"group"}
    renamed = {f"own_{n}" if n in taken else n: cells for n, cells in table.columns.items()}
    return replace(table, columns=renamed).with_columns(id=item_ids(table), **columns)
