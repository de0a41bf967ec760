"""Tell from their names which columns hold the labels, the clusters and the answers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from wazn.audit.compare.marks import looks_like_marks
from wazn.packages.errors import InputError, first_few
from wazn.packages.tables.table import Table, column_name

_ANSWERS = ("prediction", "predicted", "pred", "y_pred")
LABELS = ("label", "gold", "truth", "y_true", "pos", "upos")
GROUPS = ("group", "cluster", "root")
ALIASES = {"word": "surface"} | dict.fromkeys(["sentence_id", "sentence id", "sent id"], "sent_id")
ABOUT_ITEMS = ("id", "surface", "lemma", "root_candidates", "sentence", "sent_id", *ALIASES)
_NOT_SYSTEMS = {"split", "prompt", "pattern", "row", "word_index", *ABOUT_ITEMS, *GROUPS}
ANNOTATION = re.compile(rf"({'|'.join(LABELS)}|xpos)\d*|(gold|true)[_ .-].*|.*[_ .-](gold|true)")


@dataclass(frozen=True)
class Layout:
    """What the user says of the columns and rows. See docs/compare.md."""

    label: str | None = None
    group: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    keep: Mapping[str, Sequence[str]] = field(default_factory=dict)
    correctness: bool = False


def key_columns(table: Table, layout: Layout) -> tuple[str, str]:
    """Those of the true labels, which right-or-wrong answers may lack, and of the clusters."""
    label, group = _named(table, layout.label, LABELS), _named(table, layout.group, GROUPS)
    if not label and not layout.correctness:
        is_marks = any(map(looks_like_marks, map(table.get, other_columns(table, layout))))
        advice = " If the systems' columns say right or wrong, pass --correctness." * is_marks
        raise InputError(_lacks(table, LABELS, "label") + advice)
    if not group:
        raise InputError(_lacks(table, GROUPS, "group"))
    return label, group


def other_columns(table: Table, layout: Layout) -> list[str]:
    """Those that are not known to describe the items."""
    label = layout.label or _named(table, None, LABELS)
    known = {*_NOT_SYSTEMS, *map(column_name, [label, layout.group or "", *layout.keep])}
    return [name for name in table.columns if name not in known]


def answer_columns(layout: Layout) -> Sequence[str]:
    """The names that a column of answers may have, in order of preference."""
    is_told = "prediction" in map(column_name, layout.columns)
    return _ANSWERS if is_told or not layout.correctness else ("correct", *_ANSWERS)


def answers_of(table: Table, layout: Layout) -> str:
    """The one column that holds a table's answers."""
    usual = [name for name in answer_columns(layout) if name in table][:1]
    others = [name for name in other_columns(table, layout) if not ANNOTATION.fullmatch(name)]
    if len(found := usual or others) != 1:
        raise InputError(
            f"With several files, each holds one system, but {table.source} has no column called "
            "prediction. Name it with --column prediction=NAME, from: "
            f"{first_few(table.columns, 20)}."
        )
    return found[0]


def _named(table: Table, given: str | None, usual: Sequence[str]) -> str:
    if given:
        table.require(column_name(given))
    return column_name(given or next((name for name in usual if name in table), ""))


def _lacks(table: Table, usual: Sequence[str], option: str) -> str:
    return (
        f"{table.source} has no column called {', '.join(usual[:-1])} or {usual[-1]}. Name "
        f"the {option} column with --{option}, from: {first_few(table.columns, 20)}."
    )
