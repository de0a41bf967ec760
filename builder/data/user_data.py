"""Make a user's table ready: name its columns, choose its rows, and check its words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from wazn.builder.data.case_clues import CASE_CLUE, with_case_clues
from wazn.builder.data.places import with_spans
from wazn.builder.data.sources import Words
from wazn.builder.data.word_checks import check_words
from wazn.packages.errors import InputError, first_few
from wazn.packages.tables.choosing import as_list, kept
from wazn.packages.tables.missing import MISSING, without_missing
from wazn.packages.tables.table import Table, column_name
from wazn.packages.tables.unimorph import with_tag_columns

_OTHER_NAMES = {
    "surface": ("word", "form", "token"),
    "pos": ("upos",),
    "sent_id": ("sentence_id",),
}


@dataclass(frozen=True)
class Reading:
    """How to read a table of words."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """Our name → the file's, such as {"surface": "word"}."""
    keep: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Column → the values whose rows are kept, whatever their letter case."""
    fill: bool | None = None
    """Whether camel-tools fills in missing roots, lemmas and patterns; by default, if needed."""
    lexicon: str | Path | None = None
    licence: str | None = None
    credit: str | None = None
    """The file's licence and makers, for the provenance and a deposit's data card."""
    header: Sequence[str] = ()
    """The columns of a file that has no header row, as a list or with commas between."""
    not_missing: Sequence[str] = ()
    """Values such as NA that are real labels here. One that `keep` names counts as such too."""

    def __post_init__(self) -> None:
        # A string is a sequence too, but nobody means its letters.
        keep = {name: as_list(values) for name, values in self.keep.items()}
        object.__setattr__(self, "keep", keep)
        object.__setattr__(self, "header", as_list(self.header))
        asked_for = sorted(MISSING.intersection(chain.from_iterable(keep.values())))
        real = dict.fromkeys([*as_list(self.not_missing), *asked_for])
        object.__setattr__(self, "not_missing", tuple(real))


def choose_words(words: Words, reading: Reading) -> Words:
    """Name the columns, keep the rows that are wanted, and check their words. This is quick."""
    names = {column_name(ours): column_name(theirs) for ours, theirs in reading.columns.items()}
    table = with_tag_columns(_renamed(words.table, names))
    keep = {column_name(name): values for name, values in reading.keep.items()}
    clues = None if CASE_CLUE in table else keep.pop(CASE_CLUE, None)
    for name, values in keep.items():
        table = kept(table, name, values)
    check_words(table, reading.not_missing)
    table = without_missing(table, table.columns, reading.not_missing)
    table = with_spans(table)
    if clues:  # this column is worked out only for those who ask for it
        table = kept(with_case_clues(table), CASE_CLUE, clues)
    data = words.data and words.data.stating(reading.licence, reading.credit)
    return replace(words, table=table, data=data)


def _renamed(table: Table, names: dict[str, str]) -> Table:
    for ours, others in _OTHER_NAMES.items():
        present = [name for name in others if name in table]
        if ours not in table and len(present) == 1:
            names.setdefault(ours, present[0])
    if "surface" not in table and "surface" not in names:
        raise InputError(
            f"{table.source} has no column 'surface' for the words. Name it with --column "
            f"surface=NAME, from: {first_few(table.columns, 30)}. If the file has no header row, "
            "name its columns with --header."
        )
    table = table.with_columns(**{ours: table[theirs] for ours, theirs in names.items()})
    # A bundle has a `row` of its own.
    columns = {"source_row" if n == "row" else n: cells for n, cells in table.columns.items()}
    return replace(table, columns=columns)
