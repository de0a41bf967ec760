"""Minimal pairs: two prompts that differ in one place, and the answer that each calls for."""

import logging
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wazn.builder.capture.decoding import Ids
from wazn.builder.data.data_files import read_data
from wazn.builder.data.items import item_ids
from wazn.builder.data.prompts import Prompt
from wazn.builder.data.sources import Words
from wazn.builder.data.user_data import Reading
from wazn.builder.llama.model import Model
from wazn.builder.patching.branches import (
    Branch,
    Query,
    Run,
    Trial,
    patch_final,
    patch_span,
    patch_span_end,
    shared_start,
    unpatched,
)
from wazn.builder.patching.experiment import Experiment, texts_of
from wazn.packages.errors import InputError
from wazn.packages.patching.scores import PAIRS, UNPATCHED, patch_run
from wazn.packages.splits.grouping import Key, connect
from wazn.packages.tables.choosing import kept
from wazn.packages.tables.table import Table, column_name

log = logging.getLogger(__name__)

COLUMNS = ("base", "source", "base_answer", "source_answer")

_RESERVED = ("row", "kind", "split", "prompt", "patched", "answer_ending")
_SAME_PROMPTS = "base and source are the same prompt, so there is nothing to patch."
_SAME_ANSWERS = "base_answer and source_answer are the same, so no patch could change the answer."


@dataclass(frozen=True)
class Pair:
    """Two prompts, each continued by the tokens that both answers start with."""

    base: Ids
    source: Ids
    answers: tuple[int, int]
    """The tokens at which the base's answer and the source's then part."""

    @classmethod
    def of(cls, base: Ids, source: Ids, base_answer: Ids, source_answer: Ids) -> Pair | None:
        """None if the answers never part."""
        shared = shared_start(base_answer, source_answer)
        if shared in (base_answer, source_answer):
            return None
        parting = base_answer[len(shared)], source_answer[len(shared)]
        return cls(base + shared, source + shared, parting)

    def runs(self, layers: int, whole_span: bool, hosts: Sequence[str]) -> list[Run]:
        """Both prompts unpatched, and both spans of each of the `hosts` patched at every layer."""
        texts = {"base": (self.base, self.source), "source": (self.source, self.base)}
        runs = [
            Run(name, [UNPATCHED], [unpatched(text, (token,)) for token in self.answers])
            for name, (text, _) in texts.items()
        ]
        for host in hosts:
            branches: dict[str, Branch] = {
                "differing": (patch_span if whole_span else patch_span_end)(*texts[host]),
                "final": patch_final(*texts[host], ()).branch,
            }
            runs += [
                Run(patch_run(span, host), range(layers), [Query(b, (t,)) for t in self.answers])
                for span, b in branches.items()
            ]
        return runs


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
    prompts = [Prompt(text) for name in ("base", "source") for text in table[name]]
    places = table.take([*range(count), *range(count)])
    texts, added = texts_of(model, prompts, places, bool(bos))
    if bos is None and any(texts[row][0] != texts[count + row][0] for row in range(count)):
        texts, added = texts_of(model, prompts, places, True)
    pairs, stopped = zip(
        *(_pair(model, table, row, texts[row], texts[count + row]) for row in range(count)),
        strict=True,
    )
    whole = [len(pair.base) == len(pair.source) for pair in pairs]
    if any(stopped):
        log.info(
            "In %d pairs one answer is the start of the other, so both get a full stop.",
            sum(stopped),
        )
    if not all(whole):
        log.info(
            "In %d of %d pairs the prompts differ in their number of tokens. There only the last "
            "token of the differing span is patched.",
            whole.count(False),
            count,
        )
    trials = [
        Trial(row, pairs[row].runs(model.layers, whole[row], ("base", "source")))
        for row in sorted(range(count), key=texts.__getitem__)
    ]
    items = table.with_columns(
        patched=["whole span" if is_whole else "last token" for is_whole in whole],
        answer_ending=["." * stop for stop in stopped],
    )
    provenance = {"recipe": {"name": "patch pairs", "bos": bos}, **words.provenance()}
    return Experiment(items, texts[:count], added, trials, provenance)


def _pair(model: Model, table: Table, row: int, base: Ids, source: Ids) -> tuple[Pair, bool]:
    """The pair, and whether its answers needed a full stop to part."""
    if base == source:
        raise InputError(f"{table.place(row)}: to this model's tokenizer, {_SAME_PROMPTS}")
    for ending in ("", "."):
        answers = (
            model.tokenizer.continuation(Prompt(table[side][row]), table[name][row] + ending)
            for side, name in zip(COLUMNS[:2], COLUMNS[2:], strict=True)
        )
        if pair := Pair.of(base, source, *answers):
            if (length := max(len(pair.base), len(pair.source))) > model.max_tokens:
                raise InputError(
                    f"{table.place(row)}: a prompt and its answer take {length:,} tokens, and the "
                    f"limit for this model is {model.max_tokens:,}."
                )
            return pair, bool(ending)
    raise InputError(f"{table.place(row)}: to this model's tokenizer, {_SAME_ANSWERS}")
