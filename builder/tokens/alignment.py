"""Fertility and morpheme alignment, as Alakeel, Qwaider, Aldarmaki and Alqahtani define them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean

from wazn.builder.tokens.gold import GoldWords
from wazn.builder.tokens.spans import UNKNOWN, Span, token_spans
from wazn.builder.tokens.vocabularies import Vocabulary

Spans = Sequence[Span]


@dataclass(frozen=True)
class Alignment:
    """One tokenizer's figures (see docs/reference/tokens.md). The shares run from 0 to 1."""

    model: str
    words: int
    tokens: int
    fertility: float
    space_tokens: int
    """Those of `tokens` that hold nothing but the space before a word."""
    unknown_words: int
    gold: str
    """Where the morphemes came from."""
    segmented_words: int
    """The words whose morphemes are known. The rest is measured on these, and None without any."""
    boundary_precision: float | None = None
    boundary_recall: float | None = None
    boundary_f1: float | None = None
    morpheme_f1: float | None = None
    coverage: float | None = None


def measure_alignment(vocabulary: Vocabulary, gold: GoldWords) -> Alignment:
    """Tokenise each word after a space. A word counts as often as it is listed."""
    pieces_of = cache(vocabulary.pieces)
    pieces = list(map(pieces_of, gold.words))
    pairs = [
        (token_spans(word, [m.encode() for m in morphemes]), token_spans(word, pieces_of(word)))
        for word, morphemes in zip(gold.words, gold.morphemes, strict=True)
        if morphemes
    ]
    tokens = sum(map(len, pieces))
    return Alignment(
        model=vocabulary.name,
        words=len(pieces),
        tokens=tokens,
        fertility=tokens / len(pieces),
        space_tokens=sum(word[:1] == [b" "] for word in pieces),
        unknown_words=sum(UNKNOWN in word for word in pieces),
        gold=gold.source,
        segmented_words=len(pairs),
        **(score_spans(pairs) if pairs else {}),
    )


def score_spans(pairs: Sequence[tuple[Spans, Spans]]) -> dict[str, float]:
    """The five shares, from each word's morphemes and tokens. A share of nothing is 0."""
    gold = sum(len(morphemes) - 1 for morphemes, _ in pairs)
    predicted = sum(len(tokens) - 1 for _, tokens in pairs)
    shared = sum(len(_starts(morphemes) & _starts(tokens)) - 1 for morphemes, tokens in pairs)
    return {
        "boundary_precision": shared / (predicted or 1),
        "boundary_recall": shared / (gold or 1),
        "boundary_f1": 2 * shared / (gold + predicted or 1),
        "morpheme_f1": fmean(_morpheme_f1(*pair) for pair in pairs),
        "coverage": fmean(_coverage(*pair) for pair in pairs),
    }


def _starts(spans: Spans) -> set[int]:
    return {start for start, _ in spans}


def _morpheme_f1(morphemes: Spans, tokens: Spans) -> float:
    return 2 * len(set(morphemes) & set(tokens)) / (len(morphemes) + len(tokens))


def _coverage(morphemes: Spans, tokens: Spans) -> float:
    """The share of the morphemes that lie in a token which is made of whole morphemes."""
    boundaries = {end for span in morphemes for end in span}
    whole = [token for token in tokens if boundaries.issuperset(token)]
    return fmean(
        any(start <= first and last <= end for start, end in whole) for first, last in morphemes
    )
