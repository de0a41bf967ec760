"""Read another tool's predictions: which rows are the test set, and what each column is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wazn.audit.prediction_files import filled, joined, read_test_rows, system_names
from wazn.packages import splits
from wazn.packages.errors import InputError, first_few
from wazn.packages.spelling.keys import is_placeholder
from wazn.packages.spelling.roots import root_keys
from wazn.packages.splits.grouping import find_links, roots_of, sentences_of
from wazn.packages.tables.table import Table, column_name

MARKS = {
    **dict.fromkeys(["1", "1.0", "true", "t", "yes", "y", "right", "correct"], "right"),
    **dict.fromkeys(["0", "0.0", "false", "f", "no", "n", "wrong", "incorrect"], "wrong"),
}
"""The ways to say whether an answer was right."""

_ANSWERS = ("prediction", "predicted", "pred", "y_pred")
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
    """Empty if there is none, as the answers are right or wrong."""
    group: str
    systems: list[str]
    """The columns that may hold predictions."""
    annotations: list[str]
    """Further columns of true labels, going by their names."""
    unshared: int = 0
    """The items that were left out since some system's file lacks them."""

    def filled(self, name: str) -> Sequence[str]:
        """A column that has a value in every row."""
        return filled(self.table, name)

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


@dataclass(frozen=True)
class Layout:
    """What the user says of the columns and rows. See docs/compare.md."""

    label: str | None = None
    group: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    keep: Mapping[str, Sequence[str]] = field(default_factory=dict)
    correctness: bool = False


def read_predictions(paths: Sequence[Path], layout: Layout) -> PredictionTable:
    """From one table of all the systems, or from a file for each."""
    tables = [read_test_rows(path, layout.columns, layout.keep) for path in paths]
    if len(tables) == 1:
        return _systems_of(tables[0], layout)
    files = {
        name: (table, _answers_of(table, layout))
        for name, table in zip(system_names(paths), tables, strict=True)
    }
    keys = map(column_name, [layout.label or "", layout.group or "", *_LABELS, *_GROUPS])
    # A column of answers is never taken for the truth, whatever it is called.
    answers = {column for _, column in files.values()}
    about = [name for name in (*_ABOUT_ITEMS, *keys) if name and name not in answers]
    table, left_out = joined(files, about)
    return PredictionTable(table, *_key_columns(table, layout), [*files], [], left_out)


def _systems_of(table: Table, layout: Layout) -> PredictionTable:
    """The table has a column for each system, or the columns `id`, `system` and `prediction`."""
    label, group = _key_columns(table, layout)
    if "system" in table and any(name in table for name in _answer_columns(layout)):
        return _widen(table, label, group, _answers_of(table, layout))
    rest = _other_columns(table, layout)
    annotations = [name for name in rest if _ANNOTATION.fullmatch(name)]
    systems = [name for name in rest if name not in annotations]
    return PredictionTable(table, label, group, systems, annotations)


def _key_columns(table: Table, layout: Layout) -> tuple[str, str]:
    """Those of the true labels, which right-or-wrong answers may lack, and of the clusters."""
    label, group = _named(table, layout.label, _LABELS), _named(table, layout.group, _GROUPS)
    if not label and not layout.correctness:
        is_marks = any(map(looks_like_marks, map(table.get, _other_columns(table, layout))))
        advice = " If the systems' columns say right or wrong, pass --correctness." * is_marks
        raise InputError(_lacks(table, _LABELS, "label") + advice)
    if not group:
        raise InputError(_lacks(table, _GROUPS, "group"))
    return label, group


def _named(table: Table, given: str | None, usual: Sequence[str]) -> str:
    if given:
        table.require(column_name(given))
    return column_name(given or next((name for name in usual if name in table), ""))


def _lacks(table: Table, usual: Sequence[str], option: str) -> str:
    return (
        f"{table.source} has no column called {', '.join(usual[:-1])} or {usual[-1]}. Name "
        f"the {option} column with --{option}, from: {first_few(table.columns, 20)}."
    )


def _other_columns(table: Table, layout: Layout) -> list[str]:
    """Those that are not known to describe the items."""
    label = layout.label or _named(table, None, _LABELS)
    known = {*_NOT_SYSTEMS, *map(column_name, [label, layout.group or "", *layout.keep])}
    return [name for name in table.columns if name not in known]


def _answer_columns(layout: Layout) -> Sequence[str]:
    is_told = "prediction" in map(column_name, layout.columns)
    return _ANSWERS if is_told or not layout.correctness else ("correct", *_ANSWERS)


def _answers_of(table: Table, layout: Layout) -> str:
    """The one column that holds a table's answers."""
    usual = [name for name in _answer_columns(layout) if name in table][:1]
    others = [name for name in _other_columns(table, layout) if not _ANNOTATION.fullmatch(name)]
    if len(found := usual or others) != 1:
        raise InputError(
            f"With several files, each holds one system, but {table.source} has no column called "
            "prediction. Name it with --column prediction=NAME, from: "
            f"{first_few(table.columns, 20)}."
        )
    return found[0]


def looks_like_marks(cells: Sequence[str]) -> bool:
    """Whether a column says only right or wrong."""
    return {cell.casefold() for cell in cells} <= MARKS.keys()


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


def _widen(table: Table, label: str, group: str, answered: str) -> PredictionTable:
    """From a row for each item and system to a column for each system."""
    kept = [name for name in dict.fromkeys([label, group, *_ABOUT_ITEMS]) if name in table]
    first: dict[str, int] = {}
    answers: dict[str, dict[str, str]] = {}
    rows = zip(*(filled(table, name) for name in ("id", "system", answered)), strict=True)
    for row, (item, system, answer) in enumerate(rows):
        place, start = table.place(row), first.setdefault(item, row)
        if system.lower() in kept:
            raise InputError(f"{place}: the system {system} has the name of a column. Rename it.")
        given = answers.setdefault(system.lower(), {})
        if item in given:
            raise InputError(
                f"{place}: the system {system} has answered item {item} before. If the file holds "
                "several runs or tasks, choose one with --keep COLUMN=VALUE."
            )
        for name in filter(None, (label, group)):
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
