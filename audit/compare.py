"""`audit compare`: our tests on predictions from any other tool."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from wazn.audit.contrast.verdicts import contender, contrasts_among, held_out
from wazn.audit.inference.comparison import ControlKind, judge_family
from wazn.audit.inference.scoring import metric_named
from wazn.audit.inference.summaries import compare
from wazn.audit.prediction_table import (
    MARKS,
    Layout,
    PredictionTable,
    looks_like_marks,
    read_predictions,
)
from wazn.audit.settings import Settings
from wazn.audit.tasks.loading import Paths, as_paths
from wazn.packages.arrays import Ints
from wazn.packages.errors import InputError, first_few
from wazn.packages.report.findings import Contender, Notice, Predictions, Selection
from wazn.packages.tables.choosing import as_list
from wazn.reports.folder import reporting
from wazn.reports.report import Report

MAX_CLASSES = 1_000
MAX_CELLS = 10_000_000
"""Of clusters × classes, for each of which the jackknife holds three metrics."""
MAX_CONTRASTS = 100
"""With more controls than this, the selected system is not set against each."""


def compare_predictions(
    predictions: Paths,
    output: str | Path | None = None,
    *,
    selected: str | None = None,
    controls: Sequence[str] = (),
    label: str | None = None,
    group: str | None = None,
    fixed_controls: bool = False,
    metric: str | None = None,
    correctness: bool = False,
    columns: Mapping[str, str] | None = None,
    keep: Mapping[str, Sequence[str]] | None = None,
    settings: Settings | None = None,
    key: str | Path | None = None,
) -> Report:
    """Test the `selected` system against its controls' mean, and against each of them.

    One table has a row for each test item and a column for each system, or a row for each item
    and system, in the columns `id`, `system` and `prediction`. Several files hold one system each,
    and the first is the selected one. By default all other systems are controls. They count as a
    random sample of possible controls, unless `fixed_controls` says that they are the only ones of
    interest. With `correctness`, the answers say right or wrong, and the `metric` is accuracy.
    `columns` gives the file's name for each of ours, and `keep` the values whose rows count.
    """
    settings, paths, metric = (
        settings or Settings(),
        as_paths(predictions),
        _metric(metric, correctness),
    )
    if not paths:
        raise InputError("Give at least one file of predictions.")
    given = read_predictions(paths, Layout(label, group, columns or {}, keep or {}, correctness))
    first = (selected or (given.systems[0] if paths[1:] else "selected")).lower()
    systems = _contest(given, first, [name.lower() for name in controls], correctness)
    classes, truth, answers = (_encode_marks if correctness else _encode)(given, systems)
    (clusters, rootless), sentences = given.clusters(), given.sentences()
    _check_size(
        given, len(classes) if correctness else len(set(truth.tolist())), clusters, sentences
    )
    items = {"id": given.column("id"), "surface": given.column("surface"), "group": clusters}
    items |= {"sentence": sentences} if any(sentences) else {}
    about = (
        "predictions" if paths[1:] else paths[0].stem,
        "correctness" if correctness else given.label,
    )
    probes = dict(zip(systems, answers, strict=True))
    stored = Predictions(*about, items, classes, truth, probes, [systems])
    kind: ControlKind = "fixed" if fixed_controls else "sampled"
    with reporting(output, key) as found:
        test, chosen = held_out(stored, metric), Selection(None, (), system=first)
        comparison = compare(about, test, classes, answers[0], answers[1:], kind, settings, chosen)
        found.comparisons = judge_family([comparison], settings.margin)
        found.conditions = system_conditions(stored, systems, metric)
        found.contrasts = contrasts_among(found.conditions, [stored], settings, metric)
        found.predictions = [stored]
        found.settings = {name: asdict(settings)[name] for name in ("margin", "draws", "seed")} | {
            "selected": first,
            "controls": systems[1:],
            "fixed_controls": fixed_controls,
            "metric": metric,
            "correctness": correctness,
            "columns": dict(columns or {}),
            "keep": {name: list(as_list(values)) for name, values in (keep or {}).items()},
        }
        foreign = [] if correctness else [classes[i] for i in np.setdiff1d(answers, truth)]
        left_out = [] if controls else [name for name in given.annotations if name not in systems]
        notes = _notes(given, left_out, foreign, rootless, len(systems) - 1)
        found.warnings += [Notice(code, message, *about) for code, message in notes]
    return found


def system_conditions(stored: Predictions, systems: Sequence[str], metric: str) -> list[Contender]:
    """The selected system and its controls, unless those are too many to take one by one."""
    few = len(systems) <= 1 + MAX_CONTRASTS
    return [contender(stored, name, metric=metric) for name in systems if few]


def _metric(given: str | None, correctness: bool) -> str:
    metric = metric_named(given or ("accuracy" if correctness else "macro-f1"))
    if correctness and metric != "accuracy":
        raise InputError("Macro-F1 needs each answer's class. Right or wrong gives only accuracy.")
    return metric


def _contest(
    given: PredictionTable, selected: str, named: Sequence[str], correctness: bool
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
    truth = [] if correctness else [cell.casefold() for cell in table[given.label]]
    perfect = [name for name in controls if [cell.casefold() for cell in table[name]] == truth]
    if not named and 0 < len(perfect) < len(controls):
        # Dropping it would flatter the selected system if it is a real control, so the user says.
        raise InputError(
            f"{table.source}: {perfect[0]} equals {given.label} in every row, so it may be a copy "
            "of the true labels and no system. Name the controls with --control."
        )
    return [selected, *controls]


def _encode(given: PredictionTable, systems: Sequence[str]) -> tuple[list[str], Ints, Ints]:
    """The classes, whatever their letter case; the labels and [system, item] as their indices."""
    columns = [given.filled(name) for name in (given.label, *systems)]
    spelling = {
        cell.casefold(): cell for cells in reversed(columns) for cell in sorted(set(cells))[::-1]
    }
    index = {key: i for i, key in enumerate(sorted(spelling))}
    coded = np.array([[index[cell.casefold()] for cell in cells] for cells in columns])
    for name, cells, answers in zip(systems, columns[1:], coded[1:], strict=True):
        if 2 * np.isin(answers, coded[0]).sum() < len(answers):
            other = "system with --selected" if name == systems[0] else "controls with --control"
            other += ". If they say right or wrong, pass --correctness" * looks_like_marks(cells)
            raise InputError(
                f"{given.table.source}: most values of {name} are not labels. It has "
                f"{first_few(dict.fromkeys(cells), 4)}, where {given.label} has "
                f"{first_few(dict.fromkeys(columns[0]), 4)}. Spell them alike, or name the {other}."
            )
    return [spelling[key] for key in index], coded[0], coded[1:]


def _encode_marks(given: PredictionTable, systems: Sequence[str]) -> tuple[list[str], Ints, Ints]:
    """As `_encode`, where every item's label is `right`."""
    answers = []
    for name in systems:
        marks = [MARKS.get(cell.casefold()) for cell in given.filled(name)]
        if None in marks:
            raise InputError(
                f"{given.table.place(row := marks.index(None))}: {name} has "
                f"{given.table[name][row]!r}, and --correctness needs 1 or 0, true or false, or "
                "right or wrong. If that column is no system, name the controls with --control."
            )
        answers.append([mark == "wrong" for mark in marks])
    return ["right", "wrong"], np.zeros(len(given.table), int), np.array(answers, int)


def _check_size(
    given: PredictionTable, classes: int, clusters: Sequence[str], sentences: Sequence[str]
) -> None:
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


def _notes(
    given: PredictionTable,
    left_out: Sequence[str],
    foreign: Sequence[str],
    rootless: int,
    controls: int,
) -> Iterator[tuple[str, str]]:
    if given.unshared:
        yield "matched-on-shared-items", (
            f"{given.unshared:,} items are missing from some system's file, so all are scored on "
            f"the {len(given.table):,} that they share. That flatters a system that skips the "
            "hard ones."
        )  # fmt: skip
    if controls > MAX_CONTRASTS:
        yield "not-contrasted", (
            f"With over {MAX_CONTRASTS} controls, the selected system is set only against their "
            "mean. To set it against some one by one, name them with --control."
        )  # fmt: skip
    if left_out:
        yield "labels-not-controls", (
            "These columns are taken for further true labels, and so are not among the controls: "
            f"{first_few(left_out)}. If one is a system, name the controls with --control."
        )  # fmt: skip
    if foreign:
        message = f"These predictions are no item's label, so count as wrong: {first_few(foreign)}."
        yield "unknown-predictions", message
    if rootless:
        yield "placeholder-roots", (
            f"{rootless:,} of {len(given.table):,} items have no root. Each is clustered with the "
            "items of the same word or lemma, if the table gives those, and otherwise stands alone."
        )  # fmt: skip
