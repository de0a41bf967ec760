"""Refuse columns that would be scored as what they are not."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from wazn.audit.compare.chance import BEYOND_CHANCE, is_reordering, lead_over_chance
from wazn.audit.compare.columns import ANSWERS, MARKS, Layout
from wazn.audit.compare.marks import is_right, looks_like_marks
from wazn.audit.compare.table import PredictionTable
from wazn.packages.errors import InputError
from wazn.packages.tables.table import Table

_BASELINES = ("rand", "chance", "major", "base", "control", "dummy", "shuffl", "uniform")
_FEWEST_GROUPS = 10


def check_kind_of_answers(
    table: Table, name: str, labels: Mapping[str, Sequence[str]], layout: Layout
) -> None:
    """Predictions of 0 and 1 look like right and wrong, so the labels and the name must tell."""
    cells, original = set(table[name]), layout.original_name(name)
    is_marks = bool(MARKS.fullmatch(original))
    if is_marks == layout.correctness or not looks_like_marks(table[name]):
        return
    for label, truth in labels.items():
        if not _spellings(cells) <= _spellings(set(truth)):
            continue
        if is_marks:
            raise InputError(
                f"{table.source}: by its name, {original} says right or wrong, and it would be "
                f"scored as a prediction of {label}. Pass --correctness, or rename it."
            )
        if original in ANSWERS or looks_like_marks(truth):
            raise InputError(
                f"{table.source}: {original} holds values of {label}, so it looks like "
                "predictions, and --correctness would count every 1 as right. Leave that option "
                f"out. If the column does say right or wrong, remove the column {label}."
            )


def check_unnamed_controls(
    given: PredictionTable, selected: str, controls: Sequence[str], correctness: bool
) -> None:
    """To drop a doubtful one would change the result as much as to keep it, so the user says."""
    table, truth = given.table, list(given.table.get(given.label))
    suspects = {}
    for name in controls:
        if correctness:
            if _describes_groups(given, name) and not _describes_groups(given, selected):
                suspects[name] = f"is the same throughout each {given.group}"
        elif list(table[name]) == truth:
            suspects[name] = f"equals {given.label} in every row"
        elif _is_unrelated_code(name, table[name], truth, table[selected]):
            suspects[name] = f"has nothing to do with {given.label}"
    if 0 < len(suspects) < len(controls):
        name, sign = next(iter(suspects.items()))
        raise InputError(
            f"{table.source}: {name} {sign}, so it may describe the items and be no system. "
            "Name the controls with --control."
        )


def check_one_order(table: Table, label: str, annotations: Sequence[str]) -> None:
    """Tables that were pasted side by side bring their own labels, which show their order."""
    for name in annotations:
        if is_reordering(table[name], table[label]):
            raise InputError(
                f"{table.source}: {name} holds the values of {label} in another order, so some "
                f"columns may belong to other rows. Sort them alike, or remove {name}."
            )


def _spellings(cells: set[str]) -> set[str]:
    """In which 1.0 is 1."""
    return {cell.casefold().removesuffix(".0") for cell in cells}


def _describes_groups(given: PredictionTable, name: str) -> bool:
    groups = defaultdict(list)
    for group, cell in zip(given.table[given.group], given.table[name], strict=True):
        groups[group].append(cell)
    larger = [cells for cells in groups.values() if len(cells) > 1]
    is_fixed = all(len(set(cells)) == 1 for cells in larger)
    return is_fixed and len(larger) >= _FEWEST_GROUPS and len({cells[0] for cells in larger}) > 1


def _is_unrelated_code(
    name: str, cells: Sequence[str], truth: Sequence[str], selected: Sequence[str]
) -> bool:
    """Any column of small numbers passes for predictions of labels that are numbers."""
    if any(word in name for word in _BASELINES):
        return False
    is_code = all(cell.isdecimal() or is_right(cell) is not None for cell in set(cells))
    lead, selected_lead = lead_over_chance(cells, truth), lead_over_chance(selected, truth)
    return is_code and lead < BEYOND_CHANCE <= selected_lead
