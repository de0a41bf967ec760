"""Minimal pairs: two prompts that differ in one place, and the answer that each calls for."""

import logging
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched, product
from pathlib import Path

from wazn.builder.capture.decoding import Ids
from wazn.builder.data.data_files import read_data
from wazn.builder.data.items import item_ids
from wazn.builder.data.prompts import Prompt
from wazn.builder.data.sources import Words
from wazn.builder.data.user_data import Reading
from wazn.builder.llama.model import Model
from wazn.builder.patching.answers import continued, parting
from wazn.builder.patching.experiment import Experiment, texts_of
from wazn.builder.patching.interventions import (
    Branch,
    Choice,
    Query,
    Run,
    Trial,
    patch_final,
    patch_span,
)
from wazn.packages.errors import InputError
from wazn.packages.patching.scores import PAIRS, UNPATCHED, patch_run
from wazn.packages.splits.grouping import Key, connect
from wazn.packages.tables.choosing import kept
from wazn.packages.tables.table import Table, column_name

log = logging.getLogger(__name__)

COLUMNS = ("base", "source", "base_answer", "source_answer")

_RESERVED = ("row", "kind", "split", "prompt", "patched")
_SAME_PROMPTS = "base and source are the same prompt, so there is nothing to patch."
_SAME_ANSWERS = "base_answer and source_answer are the same, so no patch could change the answer."


@dataclass(frozen=True)
class Pair:
    """Two prompts, each continued by the tokens that both answers start with."""

    base: Ids
    source: Ids
    answers: tuple[Choice, Choice]
    """What then comes next in the base's answer, and in the source's."""

    def runs(self, layers: int, hosts: Sequence[str] = ("base", "source")) -> list[Run]:
        """Both prompts unpatched, and both spans of each of the `hosts` patched at every layer."""
        texts = {"base": (self.base, self.source), "source": (self.source, self.base)}
        runs = [
            Run(name, [UNPATCHED], self._queries(patch_final(text, text, ()).branch))
            for name, (text, _) in texts.items()
        ]
        for host in hosts:
            branches = {
                "differing": patch_span(*texts[host]),
                "final": patch_final(*texts[host], ()).branch,
            }
            runs += [
                Run(patch_run(span, host), range(layers), self._queries(branch))
                for span, branch in branches.items()
            ]
        return runs

    def _queries(self, branch: Branch) -> list[Query]:
        return [Query(branch, (choice,)) for choice in self.answers]


def read_pairs(paths: Sequence[Path], reading: Reading) -> Words:
    """The pairs of some files, checked as far as they can be without a tokenizer."""
    words = Words.from_files(read_data(paths, reading.header, splits=False), paths)
    names = {column_name(ours): column_name(theirs) for ours, theirs in reading.columns.items()}
    spaced = {name: name.replace("_", " ") for name in COLUMNS if name not in words.table}
    names = {ours: theirs for ours, theirs in spaced.items() if theirs in words.table} | names
    table = words.table.with_columns(**{ours: words.table[name] for ours, name in names.items()})
    for name, values in reading.keep.items():
        table = kept(table, column_name(name), values)
    for row, cells in enumerate(zip(*(table[name] for name in COLUMNS), strict=True)):
        if "" in cells:
            raise InputError(f"{table.place(row)}: {COLUMNS[cells.index('')]} is empty.")
        base, source, *answers = (unicodedata.normalize("NFC", cell) for cell in cells)
        if base == source:
            raise InputError(f"{table.place(row)}: {_SAME_PROMPTS}")
        if answers[0] == answers[1]:
            raise InputError(f"{table.place(row)}: {_SAME_ANSWERS}")
    groups = _groups(table)
    if len(set(groups)) < 6:
        log.warning(
            "The pairs form only %d groups. It takes six to show that a model prefers the right "
            "answers, so `audit run` will call them untestable.",
            len(set(groups)),
        )
    columns = {f"own_{n}" if n in _RESERVED else n: cells for n, cells in table.columns.items()}
    table = replace(table, columns=columns)
    constant = {"kind": [PAIRS] * len(table), "split": ["test"] * len(table)}
    items = table.with_columns(id=item_ids(table), prompt=table["base"], group=groups, **constant)
    data = words.data and words.data.stating(reading.licence, reading.credit)
    return replace(words, table=items, data=data)


def _groups(table: Table) -> list[str]:
    """A pair that is repeated, either way round, is no new evidence, and so joins its twin."""
    rows = zip(table.get("group"), table["base"], table["source"], strict=True)
    keys: list[list[Key]] = [
        [(1, *sorted(prompts)), *[(0, group)] * bool(group)] for group, *prompts in rows
    ]
    names: dict[object, str] = {}
    return [
        names.setdefault(key, str(key[1]) if key[0] == 0 else f"pair {row + 1}")
        for row, key in enumerate(connect(keys))
    ]


def pose_pairs(model: Model, words: Words, bos: bool | None) -> Experiment:
    """Unless `bos` decides, the prompts get a BOS if a first token would be patched."""
    table, count = words.table, len(words.table)
    places = table.take(row for row in range(count) for _ in range(4))
    prompts = [
        Prompt(continued(table[prompt][row], table[answer][row]))
        for row in range(count)
        for prompt, answer in product(COLUMNS[:2], COLUMNS[2:])
    ]
    texts, added = texts_of(model, prompts, places, bool(bos))
    if bos is None and any(len({text[0] for text in four}) > 1 for four in _fours(texts)):
        texts, added = texts_of(model, prompts, places, True)
    pairs = [_pair(model, table.place(row), four) for row, four in enumerate(_fours(texts))]
    trials = [
        Trial(row, pairs[row].runs(model.layers))
        for row in sorted(range(count), key=lambda row: pairs[row].base)
    ]
    provenance = {"recipe": {"name": "patch pairs", "bos": bos}, **words.provenance()}
    return Experiment(table, [pair.base for pair in pairs], added, trials, provenance)


def _fours(texts: Sequence[Ids]) -> Iterator[tuple[Ids, ...]]:
    return batched(texts, 4, strict=True)


def _pair(model: Model, place: str, texts: Sequence[Ids]) -> Pair:
    """`texts` are the base with either answer, and then the source with either.

    Each is tokenised whole, since an answer that joins on may change its prompt's last token.
    """
    if texts[0] == texts[1]:
        raise InputError(f"{place}: to this model's tokenizer, {_SAME_ANSWERS}")
    if texts[0] == texts[2]:
        raise InputError(f"{place}: to this model's tokenizer, {_SAME_PROMPTS}")
    base, answers = parting(model.tokenizer, *texts[:2])
    source, in_source = parting(model.tokenizer, *texts[2:])
    if answers != in_source or not (base and source):
        raise InputError(
            f"{place}: this model's tokenizer merges an answer with the end of its prompt, so no "
            "token stands for that answer after both prompts. End both in the same word."
        )
    return Pair(base, source, answers)
