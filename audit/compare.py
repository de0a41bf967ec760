"""`audit compare`: our tests on predictions from any other tool."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from wazn.audit.inference.comparison import ControlKind, judge_family
from wazn.audit.inference.scoring import HeldOut
from wazn.audit.inference.summaries import compare
from wazn.audit.settings import Settings
from wazn.packages.errors import InputError, first_few
from wazn.packages.tables.files import read_table
from wazn.packages.tables.table import Table
from wazn.reports.findings import Findings, Notice, Predictions, Selection
from wazn.reports.folder import reporting

_LABELS = ("label", "gold", "truth", "y_true", "pos")
_GROUPS = ("group", "cluster", "root")
_DESCRIPTIVE = {"id", "split", "surface", "word", "lemma", "prompt", *_LABELS, *_GROUPS}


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
    settings, table = settings or Settings(), read_table(path := Path(predictions))
    if "split" in table:
        table = table.take(i for i, split in enumerate(table["split"]) if split.lower() == "test")
    label, group = _column(table, label, _LABELS, "label"), _column(table, group, _GROUPS, "group")
    if "system" in table:
        table = _widen(table, [label, group])
    selected = selected.lower()
    others = [name for name in table.columns if name not in {*_DESCRIPTIVE, label, group, selected}]
    systems = [selected, *(dict.fromkeys(name.lower() for name in controls) or others)]
    if selected not in table or len(systems) < 2 or selected in systems[1:]:
        raise InputError(
            f"{path} needs a selected system and at least one other as its control. Name it with "
            f"--selected, from: {first_few(others, 20)}."
        )
    classes, (truth, *answers) = _encode(table, [label, *systems])
    test = HeldOut(truth, _filled(table, group))
    if test.clusters < 2 or len(test.classes) < 2:
        raise InputError(f"{path} needs at least two groups, and two classes in {label}.")
    kind: ControlKind = "fixed" if fixed_controls else "sampled"
    with reporting(output, key) as found:
        name, chosen = (path.stem, label), Selection(None, (), system=selected)
        one = compare(
            name, test, classes, answers[0], np.stack(answers[1:]), kind, settings, chosen
        )
        found.comparisons = judge_family([one], settings.margin)
        found.settings = {
            k: v for k, v in asdict(settings).items() if k in ("margin", "draws", "seed")
        }
        found.settings |= {
            "selected": selected,
            "controls": systems[1:],
            "fixed_controls": fixed_controls,
        }
        items = {"id": table.get("id"), "surface": table.get("surface"), "group": table[group]}
        probes = dict(zip(systems, answers, strict=True))
        found.predictions = [Predictions(*name, items, classes, truth, probes, [systems])]
        if foreign := [c for i, c in enumerate(classes) if i not in test.classes]:
            message = (
                f"These predictions are no item's label, so count as wrong: {first_few(foreign)}."
            )
            found.warnings.append(Notice("unknown-predictions", message, *name))
    return found


def _column(table: Table, given: str | None, usual: Sequence[str], option: str) -> str:
    name = given.lower() if given else next((name for name in usual if name in table), None)
    if name is None or not len(table):
        raise InputError(
            f"{table.source} has no test rows with a column called {first_few(usual)}. "
            f"Name the {option} column with --{option}."
        )
    return name


def _filled(table: Table, name: str) -> Sequence[str]:
    if "" in table[name]:
        raise InputError(f"{table.place(table[name].index(''))}: there is no value for {name}.")
    return table[name]


def _encode(table: Table, names: Sequence[str]) -> tuple[list[str], list[np.ndarray]]:
    """The classes, whatever their letter case, and each column as indices into them."""
    columns = [_filled(table, name) for name in names]
    spelling = {
        cell.casefold(): cell for cells in reversed(columns) for cell in sorted(set(cells))[::-1]
    }
    index = {key: i for i, key in enumerate(sorted(spelling))}
    coded = [np.array([index[cell.casefold()] for cell in cells]) for cells in columns]
    for name, own in zip(names[1:], coded[1:], strict=True):
        if 2 * np.isin(own, coded[0]).sum() < len(own):
            raise InputError(
                f"{table.source}: most values of {name} are not labels, so it doesn't look like "
                "predictions. Name the control columns with --control."
            )
    return [spelling[key] for key in index], coded


def _widen(table: Table, kept: Sequence[str]) -> Table:
    """From a row for each item and system to a column for each system."""
    first: dict[str, int] = {}
    answers: dict[str, dict[str, str]] = {}
    rows = zip(_filled(table, "id"), _filled(table, "system"), table["prediction"], strict=True)
    for row, (item, system, answer) in enumerate(rows):
        own, start = answers.setdefault(system.lower(), {}), first.setdefault(item, row)
        if item in own or any(table[n][row].casefold() != table[n][start].casefold() for n in kept):
            raise InputError(
                f"{table.place(row)}: item {item} repeats or contradicts an earlier row."
            )
        own[item] = answer
    items = table.take(first.values())
    columns = {name: items[name] for name in ("id", *kept)}
    columns |= {system: [own.get(item, "") for item in first] for system, own in answers.items()}
    return Table(columns, items.source, items.lines)
