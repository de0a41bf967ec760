"""Minimal pairs for a masked model, whose prompts hold [MASK] where the answer belongs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from wazn.builder.capture.decoding import Ids
from wazn.builder.patching.interventions import (
    Branch,
    CleanStates,
    Edit,
    MaskQuery,
    shared_end,
    shared_start,
)
from wazn.builder.patching.masked_engine import MaskedEngine, Masks
from wazn.builder.patching.pairs import ANSWERS, MASK, SAME_ANSWERS, SAME_PROMPTS, Span
from wazn.builder.scoring.clozes import word_clozes
from wazn.builder.scoring.masked import tokens_of
from wazn.builder.scoring.posing import CHARACTERS_PER_TOKEN
from wazn.packages.bundle import Tokens
from wazn.packages.errors import InputError
from wazn.packages.patching.scores import SIDES, other_side
from wazn.packages.tables.table import Table


@dataclass(frozen=True)
class Filled:
    """A prompt with an answer in place of its mask. The spans count tokens."""

    ids: Ids
    answer: Span
    words: Span
    """Those that differ from the other prompt's, if they were asked for."""

    @property
    def answer_ids(self) -> Ids:
        return self.ids[slice(*self.answer)]


@dataclass(frozen=True)
class MaskedPair:
    """An answer of several tokens is written from left to right, with its rest still masked."""

    filled: Mapping[str, Sequence[Filled]]
    """The base and the source, each with the base's answer and with the source's."""
    mask: int

    spans: ClassVar[tuple[str, str]] = ("differing", "mask")

    def at_the_answer(self) -> Tokens:
        ids, start = self.at_the_words("base").ids, self.filled["base"][0].answer[0]
        return Tokens(ids, (start, start + 1))

    def at_the_words(self, side: str) -> Tokens:
        """With one mask, however long the answers are."""
        filled = self.filled[side][0]
        (start, end), (first, last) = filled.answer, filled.words
        shift = end - start - 1 if first >= end else 0
        ids = (*filled.ids[:start], self.mask, *filled.ids[end:])
        return Tokens(ids, (first - shift, last - shift))

    def queries(self, host: str, span: str | None = None, edit: Edit | None = None) -> list[Masks]:
        answers = [filled.answer_ids for filled in self.filled[host]]
        at_one_mask = all(len(answer) == 1 for answer in answers)
        queries = []
        sides = self.filled[host], self.filled[other_side(host)], answers[::-1]
        for ours, theirs, other in zip(*sides, strict=True):
            replaced, masks = _replaced(ours, theirs, span), []
            steps = (word_clozes(side.ids, *side.answer, self.mask) for side in (ours, theirs))
            for cloze, donor in zip(*steps, strict=True):
                pieces, place = _spliced(cloze.ids, donor.ids, replaced, cloze.place)
                branch = Branch((), pieces, edit, range(*ours.words))
                masks.append(
                    MaskQuery(branch, place, cloze.token, other[0] if at_one_mask else None)
                )
            queries.append(tuple(masks))
        return queries


def _replaced(host: Filled, donor: Filled, span: str | None) -> list[tuple[Span, Span]]:
    """The runs of the host's tokens that give way, each with the donor's that take its place."""
    if span is None:
        return []
    if span != "differing":
        return [(host.answer, donor.answer) if span == "mask" else (host.words, donor.words)]
    before = (0, host.answer[0]), (0, donor.answer[0])
    after = (host.answer[1], len(host.ids)), (donor.answer[1], len(donor.ids))
    runs = []
    for (a, b), (c, d) in (before, after):
        ours, theirs = host.ids[a:b], donor.ids[c:d]
        if ours != theirs:
            start, end = len(shared_start(ours, theirs)), shared_end(ours, theirs)
            runs.append(((a + start, b - end), (c + start, d - end)))
    return runs


def _spliced(
    host: Ids, donor: Ids, replaced: Iterable[tuple[Span, Span]], place: int
) -> tuple[tuple[CleanStates, ...], int]:
    """The host's states with some runs from the donor, and where its token `place` then stands."""
    pieces, done, moved = [], 0, place
    for (start, end), taken in replaced:
        pieces += [CleanStates(host, done, start), CleanStates(donor, *taken)]
        done = end
        if end <= place:
            moved += (taken[1] - taken[0]) - (end - start)
    return (*pieces, CleanStates(host, done)), moved


def pose_masked(
    engine: MaskedEngine, table: Table, words: Sequence[Mapping[str, Span]] | None
) -> list[MaskedPair]:
    """`words` has the characters of each prompt's differing words, if they are to be found."""
    pairs, mask = [], engine.checkpoint.mask
    for row in range(len(table)):
        spans = words[row] if words else {}
        try:
            filled = {
                side: [
                    _filled(engine, table[side][row], table[name][row], spans.get(side))
                    for name in ANSWERS
                ]
                for side in SIDES
            }
            _check(filled["base"], filled["source"], engine.model.tokenizer.unknown)
        except InputError as error:
            raise InputError(f"{table.place(row)}: {error}") from error
        pairs.append(MaskedPair(filled, mask))
    return pairs


def _filled(engine: MaskedEngine, prompt: str, answer: str, words: Span | None) -> Filled:
    """The answer is tokenised in its place, so that it has the tokens that it has in a sentence."""
    if not (mask := MASK.search(prompt)):
        raise InputError(
            f"{engine.model.path.name} is a masked model, so both prompts need [MASK] where the "
            "answer belongs."
        )
    text, limit = prompt[: mask.start()] + answer + prompt[mask.end() :], engine.model.max_tokens
    if len(text) > CHARACTERS_PER_TOKEN * limit:
        raise InputError(f"the prompt is too long, at {len(text):,} characters.")
    encoding = engine.checkpoint.tokenizer.encode(text)
    if len(encoding) > limit:
        raise InputError(
            f"the prompt is too long: it has {len(encoding):,} tokens, and the limit for this "
            f"model is {limit:,}."
        )
    characters = [(mask.start(), mask.start() + len(answer))]
    if words:
        shift = len(answer) - len(mask[0]) if words[0] >= mask.end() else 0
        characters.append((words[0] + shift, words[1] + shift))
    spans = []
    for start, end in characters:
        if not (found := tokens_of(encoding, text, (start, end))):
            raise InputError(f"this model's tokenizer has no token for {text[start:end]!r}.")
        spans += found
    if words and set(range(*spans[0])) & set(range(*spans[1])):
        raise InputError("the words that differ share a token with the answer. Add a space.")
    return Filled(tuple(encoding.ids), spans[0], spans[1] if words else (0, 0))


def _check(base: Sequence[Filled], source: Sequence[Filled], unknown: int | None) -> None:
    answers = [filled.answer_ids for filled in base]
    if any(unknown in answer for answer in answers):
        raise InputError("an answer is unknown to this model's tokenizer.")
    if answers[0] == answers[1]:
        raise InputError(f"to this model's tokenizer, {SAME_ANSWERS}")
    if base[0].ids == source[0].ids:
        raise InputError(f"to this model's tokenizer, {SAME_PROMPTS}")
    if answers != [filled.answer_ids for filled in source]:
        raise InputError(
            "this model's tokenizer merges an answer with the text beside it, and otherwise in "
            "each prompt. Let [MASK] stand for a whole word."
        )
