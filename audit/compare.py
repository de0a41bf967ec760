"""`audit compare`: our tests on predictions from any other tool."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from wazn.audit.inference.comparison import ControlKind, judge_family
from wazn.audit.inference.scoring import HeldOut
from wazn.audit.inference.summaries import compare
from wazn.audit.prediction_table import PredictionTable, read_predictions
from wazn.audit.settings import Settings
from wazn.packages.arrays import Ints
from wazn.packages.errors import InputError, first_few
from wazn.packages.report.findings import Findings, Notice, Predictions, Selection
from wazn.reports.folder import reporting

MAX_CLASSES = 1_000
MAX_CELLS = 10_000_000
"""Of clusters × classes, for each of which the jackknife holds three metrics."""


def compare_predictions(
    predictions: str | Path,
    output: str | Path | None = None,
    *,
    selected: str = "selected",
    controls: Sequence[str] = (),
    label: str | None = None,
    group: str | None = None,
    fixed_controls: bool = False,
    settings: Settings | None = None,
    key: str | Path | None = None,
) -> Findings:
    """Test the `selected` system against its controls, by default all the other systems.

    The table has a row for each test item and a column for each system, or a row for each item
    and system, in the columns `id`, `system` and `prediction`. Controls count as a random sample
    of possible controls, unless `fixed_controls` says that they are the only ones of interest.
    """
    settings, given = settings or Settings(), read_predictions(Path(predictions), label, group)
    systems = _contest(given, selected.lower(), [name.lower() for name in controls])
    classes, truth, answers = _encode(given, systems)
    (clusters, rootless), sentences = given.clusters(), given.sentences()
    _check_size(given, len(set(truth.tolist())), clusters, sentences)
    test = HeldOut(truth, clusters, sentences)
    kind: ControlKind = "fixed" if fixed_controls else "sampled"
    with reporting(output, key) as found:
        about, chosen = (
            (Path(predictions).stem, given.label),
            Selection(None, (), system=systems[0]),
        )
        comparison = compare(about, test, classes, answers[0], answers[1:], kind, settings, chosen)
        found.comparisons = judge_family([comparison], settings.margin)
        found.settings = {name: asdict(settings)[name] for name in ("margin", "draws", "seed")} | {
            "selected": systems[0],
            "controls": systems[1:],
            "fixed_controls": fixed_controls,
        }
        items = {"id": given.column("id"), "surface": given.column("surface"), "group": clusters}
        items |= {"sentence": sentences} if any(sentences) else {}
        probes = dict(zip(systems, answers, strict=True))
        found.predictions = [Predictions(*about, items, classes, truth, probes, [systems])]
        foreign = [classes[i] for i in np.setdiff1d(answers, truth)]
        left_out = [] if controls else [name for name in given.annotations if name not in systems]
        notes = _notes(given, left_out, foreign, rootless)
        found.warnings += [Notice(code, message, *about) for code, message in notes]
    return found


def _contest(given: PredictionTable, selected: str, named: Sequence[str]) -> list[str]:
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
    truth = [cell.casefold() for cell in table[given.label]]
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
            raise InputError(
                f"{given.table.source}: most values of {name} are not labels. It has "
                f"{first_few(dict.fromkeys(cells), 4)}, where {given.label} has "
                f"{first_few(dict.fromkeys(columns[0]), 4)}. Spell them alike, or name the {other}."
            )
    return [spelling[key] for key in index], coded[0], coded[1:]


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
    given: PredictionTable, left_out: Sequence[str], foreign: Sequence[str], rootless: int
) -> Iterator[tuple[str, str]]:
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
