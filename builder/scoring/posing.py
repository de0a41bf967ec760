"""Turn pairs of sentences into one model's tokens, and refuse what it can't score."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from wazn.builder.capture.spelling import check_segmentation
from wazn.builder.scoring.scorer import Scorer, Span, Text
from wazn.packages.bundle.pair_scores import ALONE, IN_CONTEXT
from wazn.packages.errors import InputError
from wazn.packages.spelling.differences import own_words, word_spans
from wazn.packages.tables.table import Table

log = logging.getLogger(__name__)

CHARACTERS_PER_TOKEN = 100
"""No tokenizer reaches this, and tokenising a far longer text would take a while."""


@dataclass(frozen=True)
class PairSet:
    """Pairs of sentences that are ready for any model."""

    items: Table
    sides: tuple[str, str]
    """The columns of the two sentences."""
    word_indices: Sequence[int | None]
    """Of the only word that differs, in each pair where no other is to be scored."""
    with_words_alone: bool
    provenance: dict[str, Any]


@dataclass(frozen=True)
class PosedPair:
    item: int
    texts: dict[str, list[list[Text]]]
    """For each dataset of scores and each side, the texts whose scores are added up."""

    @property
    def sentences(self) -> list[Text]:
        return [text for side in self.texts[IN_CONTEXT] for text in side]

    def all_texts(self) -> list[Text]:
        return [text for sides in self.texts.values() for side in sides for text in side]


def pose_pairs(scorer: Scorer, pairs: PairSet) -> list[PosedPair]:
    """In the order of the items."""
    posed = []
    for row, index in enumerate(pairs.word_indices):
        first, second = (pairs.items[side][row] for side in pairs.sides)
        words = [None, None] if index is None else word_spans(first, second, index)
        try:
            both = zip((first, second), words, strict=True)
            texts = {IN_CONTEXT: [[_encode(scorer, text, word)] for text, word in both]}
            if pairs.with_words_alone:
                # After a space, a word has the tokens that it has in a sentence.
                texts[ALONE] = [
                    [_encode(scorer, f" {word}") for word in side]
                    for side in own_words(first, second)
                ]
        except InputError as error:
            raise InputError(f"{pairs.items.place(row)}: {error}") from error
        posed.append(PosedPair(row, texts))
    check_segmentation(scorer.model, [text.prompt for pair in posed for text in pair.sentences])
    _check_tokens(scorer, pairs.items, posed)
    return posed


def _encode(scorer: Scorer, sentence: str, word: Span | None = None) -> Text:
    limit = scorer.model.max_tokens
    if len(sentence) > CHARACTERS_PER_TOKEN * limit:
        raise InputError(f"a sentence is too long, at {len(sentence):,} characters.")
    text = scorer.encode(sentence, word)
    if len(text.ids) > limit:
        raise InputError(
            f"a sentence is too long: it has {len(text.ids):,} tokens, and the limit for this "
            f"model is {limit:,}."
        )
    return text


def _check_tokens(scorer: Scorer, items: Table, posed: Sequence[PosedPair]) -> None:
    """A tokenizer may drop what tells two sentences apart, or have no token for it."""
    name, unknown = scorer.model.path.name, scorer.model.tokenizer.unknown
    alike, unspelt = [], []
    for pair in posed:
        first, second = pair.sentences
        if first.ids == second.ids:
            alike.append(pair.item)
        elif not (first.scored and second.scored):
            raise InputError(f"{items.place(pair.item)}: {name} finds no token to score there.")
        elif unknown is not None and first.scored.count(unknown) != second.scored.count(unknown):
            unspelt.append(pair.item)
    if alike:
        loss = (
            f"To the tokenizer of {name}, the two sentences are the same in {len(alike):,} of the "
            f"{len(posed):,} pairs, first at {items.place(alike[0])}."
        )
        if len(alike) > len(posed) / 2:
            raise InputError(f"{loss} Choose a model whose tokenizer keeps the difference.")
        log.warning("%s Each is a tie, which counts against the model.", loss)
    if unspelt:
        log.warning(
            "In %s pairs, first at %s, a word that differs is unknown to the tokenizer of %s. Its "
            "score is then that of the unknown token.",
            f"{len(unspelt):,}",
            items.place(unspelt[0]),
            name,
        )
