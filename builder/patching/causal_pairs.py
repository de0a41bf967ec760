"""Minimal pairs for a decoder, whose answers follow their prompts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import batched, product
from typing import ClassVar

from wazn.builder.capture.decoding import Ids
from wazn.builder.data.prompts import Prompt
from wazn.builder.llama.model import Model
from wazn.builder.patching.answers import continued, parting
from wazn.builder.patching.experiment import tokens_of_prompts
from wazn.builder.patching.interventions import (
    Branch,
    Choice,
    CleanStates,
    Edit,
    Query,
    patch_final,
    patch_span,
)
from wazn.builder.patching.pairs import ANSWERS, MASK, SAME_ANSWERS, SAME_PROMPTS, Span
from wazn.packages.bundle import Tokens
from wazn.packages.errors import InputError
from wazn.packages.patching.scores import SIDES, other_side
from wazn.packages.tables.table import Table


@dataclass(frozen=True)
class CausalPair:
    texts: Mapping[str, Ids]
    """The base and the source, each continued by the tokens that both answers start with."""
    answers: tuple[Choice, Choice]
    """What then comes next in the base's answer, and in the source's."""
    words: Mapping[str, Span] = field(default_factory=dict)
    """The tokens of the words that differ, but for the final one, if they were asked for."""

    spans: ClassVar[tuple[str, str]] = ("differing", "final")

    def at_the_answer(self) -> Tokens:
        text = self.texts["base"]
        return Tokens(text, (len(text) - 1, len(text)))

    def at_the_words(self, side: str) -> Tokens:
        return Tokens(self.texts[side], self.words[side])

    def queries(self, host: str, span: str | None = None, edit: Edit | None = None) -> list[Query]:
        ours, theirs = self.texts[host], self.texts[other_side(host)]
        if edit:
            start, end = self.words[host]
            branch = Branch(ours[:start], (CleanStates(ours, start),), edit, range(end - start))
        elif span == "words":
            context = theirs[: self.words[other_side(host)][1]]
            branch = Branch(context, (CleanStates(ours, self.words[host][1]),))
        elif span == "differing":
            branch = patch_span(ours, theirs)
        else:
            branch = patch_final(ours, theirs if span else ours, ()).branch
        return [Query(branch, (choice,)) for choice in self.answers]


def pose_causal(
    model: Model, table: Table, words: Sequence[Mapping[str, Span]] | None, bos: bool | None
) -> tuple[list[CausalPair], bool]:
    """The pairs, and whether a BOS was added: unless `bos` decides, if a first token is patched.

    `words` has the characters of each prompt's differing words, if they are to be found.
    """
    rows = range(len(table))
    for row in rows:
        if MASK.search(table["base"][row]):
            raise InputError(
                f"{table.place(row)}: the prompts hold [MASK], and {model.path.name} is a decoder. "
                "Choose a masked model, or end the prompts where the answer begins."
            )
    prompts = [
        Prompt(continued(table[side][row], table[name][row]), words[row][side] if words else None)
        for row, side, name in product(rows, SIDES, ANSWERS)
    ]
    places = table.take(row for row in rows for _ in range(4))
    tokens, added = tokens_of_prompts(model, prompts, places, bos)
    firsts = batched((text.ids[0] for text in tokens), 4, strict=True)
    if bos is None and any(len(set(four)) > 1 for four in firsts):
        tokens, added = tokens_of_prompts(model, prompts, places, True)
    pairs = []
    for row, four in enumerate(batched(tokens, 4, strict=True)):
        try:
            pairs.append(_pair(model, four, words is not None))
        except InputError as error:
            raise InputError(f"{table.place(row)}: {error}") from error
    return pairs, added


def _pair(model: Model, tokens: Sequence[Tokens], with_words: bool) -> CausalPair:
    """`tokens` are the base with either answer, and then the source with either.

    Each is tokenised whole, since an answer that joins on may change its prompt's last token.
    """
    texts = [text.ids for text in tokens]
    if texts[0] == texts[1]:
        raise InputError(f"to this model's tokenizer, {SAME_ANSWERS}")
    if texts[0] == texts[2]:
        raise InputError(f"to this model's tokenizer, {SAME_PROMPTS}")
    base, answers = parting(model.tokenizer, *texts[:2])
    source, in_source = parting(model.tokenizer, *texts[2:])
    if answers != in_source or not (base and source):
        raise InputError(
            "this model's tokenizer merges an answer with the end of its prompt, so no token "
            "stands for that answer after both prompts. End both in the same word."
        )
    prompts, words = {"base": base, "source": source}, {}
    if with_words:
        for side, located in zip(SIDES, tokens[::2], strict=True):
            start, end = words[side] = located.span[0], min(located.span[1], len(prompts[side]) - 1)
            if start >= end:
                raise InputError(
                    "the word that differs is the token that gives the answer, where an edit "
                    "would only write that answer. Put another word after it."
                )
    return CausalPair(prompts, answers, words)
