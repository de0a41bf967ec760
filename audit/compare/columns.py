"""Tell from their names which columns hold the labels, the clusters and the answers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from wazn.audit.compare.marks import looks_like_marks
from wazn.packages.errors import InputError, first_few
from wazn.packages.tables.table import Table, column_name

ANSWERS = ("prediction", "predicted", "pred", "y_pred")
LABELS = ("label", "gold", "truth", "y_true", "pos", "upos")
GROUPS = ("group", "cluster", "root")
ALIASES = {"word": "surface", "sentence_id": "sent_id"}
ABOUT_ITEMS = ("id", "surface", "lemma", "root_candidates", "sentence", "sent_id", *ALIASES)

ANNOTATION = re.compile(
    rf"({'|'.join(LABELS)}|xpos)\d*|target|actual|expected|(gold|true)[_ .-].*|.*[_ .-](gold|true)"
)
MARKS = re.compile(r"(.*[_ .-])?(correct|correctness|right|ok|hit|acc|acc_norm|exact_match|em)")
ITEM_ID = re.compile(r"id|uid|((doc|item|example|sample|question|instance)[_ .-]?(id|idx|index))")
RUN = re.compile(
    r"filter|seed|run|repeat|trial|(n_|num_)?(few)?shots?|template|prompt_id|layer|checkpoint"
    r"|epoch|step|model|system|metric|temperature"
)
"""Such a column tells the runs of an experiment apart."""
_DESCRIPTION = re.compile(
    r"split|prompt|pattern|row|word_index|index|idx|unnamed: \d+|(cv_|k)?fold|batch|task|subset"
    r"|condition|genre|domain|dialect|length|n_tokens|freq(uency)?|(is|has)[_ .-].*|.*_id"
)


@dataclass(frozen=True)
class Layout:
    """What the user says of the columns and rows. See docs/reference/compare.md."""

    label: str | None = None
    group: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    keep: Mapping[str, Sequence[str]] = field(default_factory=dict)
    correctness: bool = False
    not_missing: Sequence[str] = ()

    def original_name(self, name: str) -> str:
        """What the file calls one of our columns."""
        renamed = {column_name(ours): column_name(theirs) for ours, theirs in self.columns.items()}
        return renamed.get(name, name)

    def label_in(self, table: Table) -> str:
        """Empty if the table has no column of true labels."""
        return _first_in(table, [self.label] if self.label else LABELS)

    def group_in(self, table: Table) -> str:
        """Empty if the table has no column of clusters."""
        return _first_in(table, [self.group] if self.group else GROUPS)


def key_columns(table: Table, layout: Layout) -> tuple[str, str]:
    """Those of the true labels, which right-or-wrong answers may lack, and of the clusters."""
    for given in filter(None, [layout.label, layout.group]):
        table.require(column_name(given))
    label, group = layout.label_in(table), layout.group_in(table)
    if not label and not layout.correctness:
        message = _lacks(table, LABELS, "label")
        if any(looks_like_marks(table[name]) for name in other_columns(table, layout)):
            message += " If the systems' columns say right or wrong, pass --correctness."
        raise InputError(message)
    if not group:
        raise InputError(_lacks(table, GROUPS, "group"))
    return label, group


def other_columns(table: Table, layout: Layout) -> list[str]:
    """Those that are not known to describe the items or the run."""
    known = {*ABOUT_ITEMS, *GROUPS, layout.label_in(table), layout.group_in(table)}
    known |= set(map(column_name, layout.keep))
    return [name for name in table.columns if name not in known and not _describes(name)]


def true_labels(table: Table, layout: Layout) -> dict[str, Sequence[str]]:
    """The column that is scored against, and any other whose name says that it is true."""
    label = layout.label_in(table)
    return {n: cells for n, cells in table.columns.items() if n == label or ANNOTATION.fullmatch(n)}


def named_answers(table: Table, layout: Layout) -> str:
    """The column whose name says that it holds the answers; empty if there is none."""
    is_told = "prediction" in map(column_name, layout.columns)
    if layout.correctness and not is_told:
        return _first_in(table, ["correct", "is_correct", *ANSWERS])
    return _first_in(table, ANSWERS)


def answers_of(table: Table, layout: Layout) -> str:
    """The one column that holds a table's answers."""
    if named := named_answers(table, layout):
        return named
    others = [name for name in other_columns(table, layout) if not ANNOTATION.fullmatch(name)]
    if len(others) != 1:
        raise InputError(
            f"With several files, each holds one system, but {table.source} has no column called "
            "prediction. Name it with --column prediction=NAME, from: "
            f"{first_few(table.columns, 20)}."
        )
    return others[0]


def _describes(name: str) -> bool:
    if MARKS.fullmatch(name):
        return False
    return any(pattern.fullmatch(name) for pattern in (ITEM_ID, RUN, _DESCRIPTION))


def _first_in(table: Table, names: Sequence[str]) -> str:
    return next((name for name in map(column_name, names) if name in table), "")


def _lacks(table: Table, usual: Sequence[str], option: str) -> str:
    return (
        f"{table.source} has no column called {', '.join(usual[:-1])} or {usual[-1]}. Name "
        f"the {option} column with --{option}, from: {first_few(table.columns, 20)}."
    )
