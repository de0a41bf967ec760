"""Read another tool's predictions: which rows are the test set, and what each column is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wazn.packages import splits
from wazn.packages.errors import InputError, first_few
from wazn.packages.spelling.keys import is_placeholder
from wazn.packages.spelling.roots import root_keys
from wazn.packages.splits.grouping import find_links, roots_of, sentences_of
from wazn.packages.tables.files import read_table
from wazn.packages.tables.table import Table

_LABELS = ("label", "gold", "truth", "y_true", "pos", "upos")
_GROUPS = ("group", "cluster", "root")
_ALIASES = {"word": "surface"} | dict.fromkeys(["sentence_id", "sentence id", "sent id"], "sent_id")
_ABOUT_ITEMS = ("id", "surface", "lemma", "root_candidates", "sentence", "sent_id", *_ALIASES)
_NOT_SYSTEMS = {"split", "prompt", "pattern", "row", "word_index", *_ABOUT_ITEMS, *_GROUPS}
_ANNOTATION = re.compile(rf"({'|'.join(_LABELS)}|xpos)\d*|(gold|true)[_ .-].*|.*[_ .-](gold|true)")


@dataclass(frozen=True)
class PredictionTable:
    """The test items, with a column for each system."""

    table: Table
    label: str
    group: str
    systems: list[str]
    """The columns that may hold predictions."""
    annotations: list[str]
    """Further columns of true labels, going by their names."""

    def filled(self, name: str) -> Sequence[str]:
        """A column that has a value in every row."""
        return _filled(self.table, name)

    def column(self, name: str) -> Sequence[str]:
        """A column about the items, under any of its usual names; empty if there is none."""
        names = [name, *(alias for alias, meant in _ALIASES.items() if meant == name)]
        taken = {self.label, *self.systems}
        present = (self.table[n] for n in names if n in self.table and n not in taken)
        return next(present, [""] * len(self.table))

    def sentences(self) -> list[str]:
        """A key for each item's sentence; empty if it has none."""
        return sentences_of(Table({name: self.column(name) for name in ("sentence", "sent_id")}))

    def clusters(self) -> tuple[list[str], int]:
        """Each item's cluster, and the number of items that lack a root.

        Roots are grouped as a split groups them, so an item with none stays with its lemma and
        its word. Any other kind of cluster is taken as spelt.
        """
        cells = self.table[self.group]
        if self.group != "root" and not _holds_roots(cells):
            return list(self.filled(self.group)), 0
        columns = {name: self.column(name) for name in ("surface", "lemma", "root_candidates")}
        items = Table(columns | {"root": cells}, self.table.source, self.table.lines)
        try:
            rootless = roots_of(items).count("")
        except InputError as error:
            raise InputError(
                f"{error} If the column holds something other than roots, call it `group`."
            ) from error
        if rootless == len(items):
            raise InputError(
                f"{items.source}: the column {self.group} holds no root, only "
                f"{first_few(map(repr, sorted(set(cells))))}. Name the clusters with --group."
            )
        links = [
            keys or [(len(columns), str(row + 1), "item")]
            for row, keys in enumerate(find_links(items, "root"))
        ]
        names = [f"{name} {key}" if rank else str(key) for rank, key, name in splits.connect(links)]
        return names, rootless


def read_predictions(path: Path, label: str | None, group: str | None) -> PredictionTable:
    """The table has a column for each system, or the columns `id`, `system` and `prediction`."""
    table = _test_rows(read_table(path))
    label, group = _column(table, label, _LABELS, "label"), _column(table, group, _GROUPS, "group")
    if "system" in table and "prediction" in table:
        return _widen(table, label, group)
    rest = [name for name in table.columns if name not in {*_NOT_SYSTEMS, label, group}]
    annotations = [name for name in rest if _ANNOTATION.fullmatch(name)]
    systems = [name for name in rest if name not in annotations]
    return PredictionTable(table, label, group, systems, annotations)


def _test_rows(table: Table) -> Table:
    if "split" not in table:
        return table
    cells = _filled(table, "split")
    names = {cell: splits.split_name(cell) for cell in dict.fromkeys(cells)}
    for cell, name in names.items():
        if name is None and cell.lower() != splits.UNUSED:
            raise InputError(
                f"{table.place(cells.index(cell))}: the split {cell!r} is not train, dev or test. "
                "Rename it, or remove the column `split` if every row is a test item."
            )
    if "test" not in names.values():
        raise InputError(f"{table.source} has no test rows: its splits are {first_few(names)}.")
    return table.take(row for row, cell in enumerate(cells) if names[cell] == "test")


def _column(table: Table, given: str | None, usual: Sequence[str], option: str) -> str:
    name = given.lower() if given else next((name for name in usual if name in table), None)
    if name is None:
        raise InputError(
            f"{table.source} has no column called {', '.join(usual[:-1])} or {usual[-1]}. Name "
            f"the {option} column with --{option}, from: {first_few(table.columns, 20)}."
        )
    table.require(name)
    return name


def _filled(table: Table, name: str) -> Sequence[str]:
    if "" in table[name]:
        raise InputError(f"{table.place(table[name].index(''))}: there is no value for {name}.")
    return table[name]


def _holds_roots(cells: Sequence[str]) -> bool:
    """Whether these are roots in Arabic letters, and not, say, numbered speakers."""
    spellings = [cell for cell in set(cells) if not is_placeholder(cell)]
    if not all(re.search("[\u0621-\u064a]", cell) for cell in spellings):
        return False
    try:
        keys = set(root_keys(spellings))
    except InputError:
        return False
    return 2 * len(keys) >= len(spellings) > 0 and all(2 <= key.count(".") <= 4 for key in keys)


def _widen(table: Table, label: str, group: str) -> PredictionTable:
    """From a row for each item and system to a column for each system."""
    kept = [name for name in dict.fromkeys([label, group, *_ABOUT_ITEMS]) if name in table]
    first: dict[str, int] = {}
    answers: dict[str, dict[str, str]] = {}
    rows = zip(*(_filled(table, name) for name in ("id", "system", "prediction")), strict=True)
    for row, (item, system, answer) in enumerate(rows):
        place, start = table.place(row), first.setdefault(item, row)
        if system.lower() in kept:
            raise InputError(f"{place}: the system {system} has the name of a column. Rename it.")
        given = answers.setdefault(system.lower(), {})
        if item in given:
            raise InputError(f"{place}: the system {system} has answered item {item} before.")
        for name in (label, group):
            if table[name][row].casefold() != table[name][start].casefold():
                raise InputError(
                    f"{place}: item {item} has the {name} {table[name][row]!r}, but "
                    f"{table[name][start]!r} in an earlier row."
                )
        given[item] = answer
    items = table.take(first.values())
    columns = {name: items[name] for name in kept}
    columns |= {
        system: [given.get(item, "") for item in first] for system, given in answers.items()
    }
    return PredictionTable(Table(columns, items.source, items.lines), label, group, [*answers], [])
