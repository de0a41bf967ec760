"""Read a table of good and bad sentences, and check it as far as can be without a model."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from wazn.builder.data.pair_tables import as_test_items, pair_groups, read_pair_table
from wazn.builder.data.user_data import Reading
from wazn.builder.scoring.posing import PairSet
from wazn.packages.bundle.pair_scores import PAIRS
from wazn.packages.errors import InputError, first_few
from wazn.packages.spelling.differences import as_read
from wazn.packages.tables.missing import without_missing
from wazn.packages.tables.table import Table

log = logging.getLogger(__name__)

SIDES = ("good", "bad")
MOST_IDENTICAL = 0.05
"""Published sets have a few identical pairs. A larger share is a mistake in the table."""

_DIRECTION_MARKS = re.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
_OTHER_NAMES = {
    "good": ("sentence_good",),
    "bad": ("sentence_bad",),
    "condition": ("uid",),
}


def read_pairs(paths: Sequence[Path], reading: Reading, whole_sentences: bool) -> PairSet:
    """With `whole_sentences`, any `word_index` is ignored."""
    words = read_pair_table(paths, reading, SIDES, _OTHER_NAMES)
    labels = [name for name in ("condition", "group", "word_index") if name in words.table]
    table = without_missing(words.table, labels, reading.not_missing)
    table = table.with_columns(**{side: list(map(_tidied, table[side])) for side in SIDES})
    table = _without_identical(table)
    if table.files and not all(table.get("condition")):
        named = zip(table.get("condition"), table.files, strict=True)
        table = table.with_columns(condition=[given or Path(file).stem for given, file in named])
    indices = [None if whole_sentences else _word_index(table, row) for row in range(len(table))]
    sentences = [list(map(as_read, both)) for both in zip(table["good"], table["bad"], strict=True)]
    items = as_test_items(table, prompt=table["good"], group=pair_groups(table, sentences))
    recipe = {
        "name": PAIRS,
        "whole_sentences": whole_sentences,
        "identical_pairs": len(words.table) - len(table),
    }
    return PairSet(items, SIDES, indices, True, {"recipe": recipe, **words.provenance()})


def _tidied(sentence: str) -> str:
    """An odd space or a direction mark in one sentence of a pair could decide a model's choice."""
    return " ".join(_DIRECTION_MARKS.sub("", sentence).split())


def _without_identical(table: Table) -> Table:
    is_same = [as_read(a) == as_read(b) for a, b in zip(table["good"], table["bad"], strict=True)]
    if not any(is_same):
        return table
    places = first_few((table.place(row) for row, same in enumerate(is_same) if same), 3)
    found = f"good and bad are identical in {sum(is_same):,} of the {len(table):,} pairs"
    if sum(is_same) > MOST_IDENTICAL * len(table):
        raise InputError(
            f"{places}: {found}. No model can prefer a sentence to the same sentence, so correct "
            "or remove them."
        )
    log.warning("%s: %s, which are left out.", places, found)
    return table.take(row for row, same in enumerate(is_same) if not same)


def _word_index(table: Table, row: int) -> int | None:
    """Scoring one word is right only if nothing else differs, so that is checked."""
    if "word_index" not in table or not (cell := table["word_index"][row]):
        return None
    # pandas writes 3 as 3.0 in a column that has a gap.
    if not (number := re.fullmatch(r"(\d{1,9})(\.0)?", cell)):
        raise InputError(f"{table.place(row)}: the word_index is {cell!r}, not a count from 0.")
    index, good, bad = int(number[1]), table["good"][row].split(), table["bad"][row].split()
    words = enumerate(zip(good, bad, strict=False))
    differing = [place for place, (a, b) in words if as_read(a) != as_read(b)]
    if len(good) != len(bad) or len(differing) > 1:
        raise InputError(
            f"{table.place(row)}: the sentences differ in more than one word, so no word_index "
            "fits them. Empty that cell, or score every word with --whole-sentences."
        )
    if differing != [index]:
        hint = ", and this seems to count from 1" if differing[0] == index - 1 else ""
        raise InputError(
            f"{table.place(row)}: the word_index is {index}, but the word that differs is "
            f"{good[differing[0]]}, word {differing[0]}. word_index counts the words between "
            f"spaces from 0{hint}."
        )
    return index
