"""Make a user's table ready: name its columns, choose its rows, and fill in what it lacks."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from wazn.builder.data.case_clues import CASE_CLUE, with_case_clues
from wazn.builder.data.sources import Source, Words
from wazn.builder.data.word_checks import check_words, with_spans
from wazn.lexicon.lookup import FIELDS, look_up
from wazn.packages import progress
from wazn.packages.errors import InputError, first_few
from wazn.packages.spelling.keys import is_gap
from wazn.packages.splits.grouping import roots_of
from wazn.packages.tables.choosing import as_list, kept
from wazn.packages.tables.table import Table, column_name

_OTHER_NAMES = {
    "surface": ("word", "form", "token"),
    "pos": ("upos",),
    "word_index": ("word index", "word-index", "wordindex"),
    "sent_id": ("sent id", "sentence_id", "sentence id"),
}

log = logging.getLogger(__name__)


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

    def __post_init__(self) -> None:
        # A string is a sequence too, but nobody means its letters.
        keep = {name: as_list(values) for name, values in self.keep.items()}
        object.__setattr__(self, "keep", keep)
        object.__setattr__(self, "header", as_list(self.header))


def choose_words(words: Words, reading: Reading) -> Words:
    """Name the columns, keep the rows that are wanted, and check their words. This is quick."""
    names = {column_name(ours): column_name(theirs) for ours, theirs in reading.columns.items()}
    table = _renamed(words.table, names)
    keep = {column_name(name): values for name, values in reading.keep.items()}
    clues = None if CASE_CLUE in table else keep.pop(CASE_CLUE, None)
    for name, values in keep.items():
        table = kept(table, name, values)
    check_words(table)
    table = with_spans(table)
    if clues:  # this column is worked out only for those who ask for it
        table = kept(with_case_clues(table), CASE_CLUE, clues)
    data = words.data and words.data.stating(reading.licence, reading.credit)
    return replace(words, table=table, data=data)


def fill_gaps(words: Words, reading: Reading, needed: Sequence[str] = FIELDS) -> Words:
    """Unless `reading` says, the table is filled in if a `needed` column has gaps."""
    table = words.table
    has_gaps = any(not all(_given(table, name)) for name in needed if name in FIELDS)
    if reading.fill is False or not (has_gaps or reading.fill):
        return words
    if reading.fill is None and not find_spec("camel_tools"):
        if all(table.get("root")) or any(table.get("split")):
            return words
        raise InputError(
            f"{table.place(list(table.get('root')).index(''))} has no root, and camel-tools, which "
            "would look it up, is not installed. Install the [build] extra, or pass --no-fill."
        )
    return _filled(words, reading.lexicon)


def _given(table: Table, name: str) -> list[str]:
    """A column, in which a root such as `_` or `N/A` is as empty as it means to be."""
    gaps = set(filter(is_gap, set(table.get(name)))) if name == "root" else set()
    return ["" if cell in gaps else cell for cell in table.get(name)]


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


def _filled(words: Words, lexicon: str | Path | None) -> Words:
    """A gap is filled only if one value fits. The `lookup` column tells what was left, and why."""
    from wazn.lexicon.camel import open_camel

    table, clues = words.table, ("root", "lemma", "pos")
    queries = zip(table["surface"], roots_of(table), *map(table.get, clues[1:]), strict=True)
    camel = open_camel(lexicon)
    columns = {name: _given(table, name) for name in (*FIELDS, "lookup", "root_candidates")}
    find = cache(lambda word, *known: look_up(camel, word, dict(zip(clues, known, strict=True))))
    filled: Counter[str] = Counter()
    left: dict[str, list[str]] = {"ambiguous": [], "unanalysed": []}
    with progress.task("Looking words up", len(table)) as advance:
        for row, key in enumerate(queries):
            if gaps := {name: find(*key)[name] for name in FIELDS if not columns[name][row]}:
                for name, candidates in gaps.items():
                    if len(candidates) == 1:
                        columns[name][row] = candidates[0]
                        filled[name] += 1
                open_ = [f"{name} {' or '.join(fits)}" for name, fits in gaps.items() if fits[1:]]
                status = "ambiguous" if open_ else "filled" if any(gaps.values()) else "unanalysed"
                left.get(status, []).append(key[0])
                columns["lookup"][row] = f"{status}: {'; '.join(open_)}" if open_ else status
                if len(gaps.get("root", ())) > 1:
                    columns["root_candidates"][row] = " ".join(gaps["root"])
            advance(1)
    log.info(
        "%s filled in %s.", camel.name, first_few(f"{filled[name]:,} {name}s" for name in FIELDS)
    )
    for status, surfaces in left.items():
        if surfaces:
            message = "%s items are %s, so they keep gaps; the `lookup` column lists them all: %s."
            log.warning(message, f"{len(surfaces):,}", status, first_few(dict.fromkeys(surfaces)))
    added = {name: cells for name, cells in columns.items() if any(cells)}
    return replace(
        words, table=table.with_columns(**added), lexicons=(*words.lexicons, Source.of(camel))
    )
