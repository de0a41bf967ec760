"""Choose the systems, turn their answers into classes, and refuse what can't be tested."""

from collections.abc import Sequence

import numpy as np

from wazn.audit.compare.columns import Layout, true_labels
from wazn.audit.compare.marks import is_right, looks_like_marks
from wazn.audit.compare.mistaken import check_kind_of_answers, check_unnamed_controls
from wazn.audit.compare.table import PredictionTable
from wazn.packages.arrays import Ints
from wazn.packages.errors import InputError, first_few

MAX_CLASSES = 1_000
MAX_CELLS = 10_000_000
"""Of clusters × classes, for each of which the jackknife holds three metrics."""


def choose_systems(
    given: PredictionTable, selected: str, named: Sequence[str], layout: Layout
) -> list[str]:
    """The selected system, and then its controls."""
    table = given.table
    for name, option in [(selected, "--selected"), *((name, "--control") for name in named)]:
        if name not in table:
            raise InputError(
                f"{table.source} has no system called {name!r}. Give {option} one of: "
                f"{first_few(given.systems, 20) or 'it has no column of predictions'}."
            )
        if name in (given.label, given.group):
            role = "true labels" if name == given.label else "clusters"
            raise InputError(f"{option} names {name}, which is the column of {role}.")
    if selected in named:
        raise InputError(f"{selected} is the selected system, so it can't also be a --control.")
    controls = list(dict.fromkeys(named)) or [name for name in given.systems if name != selected]
    if not controls:
        raise InputError(f"{table.source} has no system but {selected}, so it has no control.")
    systems = [selected, *controls]
    if given.is_wide:
        labels = {n: cells for n, cells in true_labels(table, layout).items() if n not in systems}
        for name in systems:
            check_kind_of_answers(table, name, labels, layout)
        if not named:
            check_unnamed_controls(given, selected, controls, layout.correctness)
    return systems


def encode_labels(given: PredictionTable, systems: Sequence[str]) -> tuple[list[str], Ints, Ints]:
    """The classes, exactly as spelt; and the labels and [system, item] as their indices."""
    columns = [given.filled(name) for name in (given.label, *systems)]
    index = {cell: i for i, cell in enumerate(sorted(set().union(*columns)))}
    coded = np.array([[index[cell] for cell in cells] for cells in columns])
    for name, cells, answers in zip(systems, columns[1:], coded[1:], strict=True):
        if 2 * np.isin(answers, coded[0]).sum() < len(answers):
            other = "system with --selected" if name == systems[0] else "controls with --control"
            if looks_like_marks(cells):
                other += ". If they say right or wrong, pass --correctness"
            raise InputError(
                f"{given.table.source}: most values of {name} are not labels. It has "
                f"{first_few(dict.fromkeys(cells), 4)}, where {given.label} has "
                f"{first_few(dict.fromkeys(columns[0]), 4)}. Spell them alike, or name the {other}."
            )
    return list(index), coded[0], coded[1:]


def encode_marks(given: PredictionTable, systems: Sequence[str]) -> tuple[list[str], Ints, Ints]:
    """As `encode_labels`, where every item's label is `right`."""
    answers = []
    for name in systems:
        marks = list(map(is_right, given.filled(name)))
        if None in marks:
            raise InputError(
                f"{given.table.place(row := marks.index(None))}: {name} has "
                f"{given.table[name][row]!r}, and --correctness needs 1 or 0, true or false, or "
                "right or wrong. If that column is no system, name the controls with --control."
            )
        answers.append([not mark for mark in marks])
    return ["right", "wrong"], np.zeros(len(given.table), int), np.array(answers, int)


def check_size(
    given: PredictionTable, classes: int, clusters: Sequence[str], sentences: Sequence[str]
) -> None:
    """A test needs two classes and two clusters, and its jackknife must fit in memory."""
    source, cells = given.table.source, len(set(zip(clusters, sentences, strict=True)))
    if classes < 2:
        only = given.table[given.label][0]
        raise InputError(f"{source}: every {given.label} is {only}, and a test needs two classes.")
    if len(set(clusters)) < 2:
        raise InputError(
            f"{source}: by {given.group}, all items are in one group ({clusters[0]}), and a test "
            "needs at least two groups."
        )
    if classes > (most := min(MAX_CLASSES, MAX_CELLS // cells)):
        raise InputError(
            f"{source}: {given.label} has {classes:,} classes, and the limit for a table of this "
            f"size is {most:,}. Merge rare classes, or check that --label names the right column."
        )
