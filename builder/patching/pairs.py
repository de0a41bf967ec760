"""Minimal pairs: two prompts that differ in one place, and the answer that each calls for."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from wazn.builder.data.pair_tables import as_test_items, pair_groups, read_pair_table
from wazn.builder.data.sources import Words
from wazn.builder.data.user_data import Reading
from wazn.builder.patching.interventions import Edit, Run
from wazn.packages.bundle import Tokens
from wazn.packages.errors import InputError
from wazn.packages.patching.scores import PAIRS, SIDES, UNPATCHED, patch_run
from wazn.packages.tables.table import Table

log = logging.getLogger(__name__)

ANSWERS = ("base_answer", "source_answer")
COLUMNS = (*SIDES, *ANSWERS)
MASK = re.compile(r"\[MASK\]|<mask>", re.IGNORECASE)
SAME_PROMPTS = "base and source are the same prompt, so there is nothing to patch."
SAME_ANSWERS = "base_answer and source_answer are the same, so no patch could change the answer."

type Span = tuple[int, int]


class Pair[Q](Protocol):
    """A pair in one model's tokens."""

    @property
    def spans(self) -> tuple[str, str]:
        """The names of the tokens that differ, and of the token that gives the answer."""

    def at_the_answer(self) -> Tokens:
        """The base, with the token that gives the answer."""

    def at_the_words(self, side: str) -> Tokens:
        """A prompt, with the tokens of the words that differ."""

    def queries(self, host: str, span: str | None = None, edit: Edit | None = None) -> list[Q]:
        """One for each answer. The host takes a span of the other prompt's states, which may also
        be its differing `words`, or has an edit made to its own differing words, or neither."""


def unpatched_runs[Q](pair: Pair[Q]) -> list[Run[Q]]:
    return [Run(side, [UNPATCHED], pair.queries(side)) for side in SIDES]


def pair_runs[Q](pair: Pair[Q], layers: int, hosts: Sequence[str] = SIDES) -> list[Run[Q]]:
    """Both prompts unpatched, and both spans of each of the `hosts` patched at every layer."""
    return unpatched_runs(pair) + [
        Run(patch_run(span, host), range(layers), pair.queries(host, span))
        for host in hosts
        for span in pair.spans
    ]


def read_pairs(paths: Sequence[Path], reading: Reading) -> Words:
    """The pairs of some files, checked as far as they can be without a tokenizer."""
    words = read_pair_table(paths, reading, COLUMNS, {n: [n.replace("_", " ")] for n in ANSWERS})
    for row, cells in enumerate(zip(*(words.table[name] for name in COLUMNS), strict=True)):
        if fault := _fault(*(unicodedata.normalize("NFC", cell) for cell in cells)):
            raise InputError(f"{words.table.place(row)}: {fault}")
    return words


def _fault(base: str, source: str, *answers: str) -> str | None:
    masks = [len(MASK.findall(prompt)) for prompt in (base, source)]
    if masks not in ([0, 0], [1, 1]):
        return (
            f"base holds [MASK] {masks[0]} times, and source {masks[1]}. Each needs it once for a "
            "masked model, however many tokens the answer has, and never for a decoder."
        )
    if base == source:
        return SAME_PROMPTS
    return SAME_ANSWERS if answers[0] == answers[1] else None


def pair_items(table: Table) -> Table:
    """A pair that is repeated, either way round, is no new evidence, and so joins its twin."""
    twins = [["\n".join(sorted(both))] for both in zip(table["base"], table["source"], strict=True)]
    groups = pair_groups(table, twins)
    if len(set(groups)) < 6:
        log.warning(
            "The pairs form only %d groups. It takes six to show that a model's answer follows "
            "its prompt, so `audit run` will call them untestable.",
            len(set(groups)),
        )
    return as_test_items(table, kind=[PAIRS] * len(table), prompt=table["base"], group=groups)
