"""A masked model's pseudo-log-likelihood: each token is masked in turn, and predicted.

`original` masks that token alone (Salazar and others, "Masked Language Model Scoring"), which
flatters a word of several tokens, since its other pieces give it away. `word` hides the rest of
the word too (Kauf and Ivanova, "A Better Way to Do Masked Language Model Scoring").
"""

from collections.abc import Generator, Sequence
from contextlib import closing
from itertools import groupby
from typing import Any

import numpy as np
from tokenizers import Encoding

from wazn.builder.capture.batching import Batching
from wazn.builder.llama.model import Model
from wazn.builder.scoring.checkpoint import MaskedCheckpoint
from wazn.builder.scoring.clozes import Cloze, run_clozes, word_clozes
from wazn.builder.scoring.scorer import Span, Text
from wazn.packages.arrays import Floats

PLL_METHODS = ("word", "original")


class MaskedScorer:
    """The checkpoint's own tokenizer is used, as only it tells which tokens make a word."""

    def __init__(
        self, model: Model, checkpoint: MaskedCheckpoint, pll: str, weights_seed: int | None
    ) -> None:
        self.model, self._checkpoint, self._pll = model, checkpoint, pll
        self._weights_seed, self._mask = weights_seed, checkpoint.mask

    def described(self) -> dict[str, Any]:
        return {
            "method": "masked",
            "pll": self._pll,
            "mask_token": self._mask,
            "checkpoint_sha256": self._checkpoint.sha256,
        }

    def encode(self, text: str, word: Span | None = None) -> Text:
        encoding = self._checkpoint.tokenizer.encode(text)
        units = _words(encoding) if word is None else tokens_of(encoding, text, word)
        if self._pll == "original":
            units = [(place, place + 1) for unit in units for place in range(*unit)]
        return Text(tuple(encoding.ids), tuple(units))

    def cost(self, text: Text) -> int:
        return len(text.ids) * len(text.scored)

    def score(
        self, jobs: Sequence[Sequence[Text]], batching: Batching, threads: int | None
    ) -> Generator[Floats]:
        clozes = ([cloze for text in job for cloze in self._clozes(text)] for job in jobs)
        head = self._checkpoint.head(self._weights_seed)
        results = run_clozes(self.model, head, clozes, len(jobs), batching, threads)
        with closing(results):
            for job, terms in zip(jobs, results, strict=True):
                owners = np.repeat(range(len(job)), [len(text.scored) for text in job])
                yield np.bincount(owners, terms, len(job))

    def _clozes(self, text: Text) -> list[Cloze]:
        return [cloze for unit in text.units for cloze in word_clozes(text.ids, *unit, self._mask)]


def _words(encoding: Encoding) -> list[Span]:
    """The runs of tokens that make words. The opening and closing tokens are in none."""
    words = []
    for word, run in groupby(range(len(encoding)), encoding.word_ids.__getitem__):
        places = list(run)
        if word is not None:
            words.append((places[0], places[-1] + 1))
    return words


def tokens_of(encoding: Encoding, text: str, word: Span) -> list[Span]:
    """The run of tokens that hold a letter of the word, or none if the tokenizer drops it."""
    offsets, word_ids = encoding.offsets, encoding.word_ids
    places = [
        place
        for place, (start, end) in enumerate(offsets)
        if start < word[1] and end > word[0] and word_ids[place] is not None
    ]
    if not places:
        return []
    first = places[0]
    # The mark of a word's start may be a token of its own, which holds no letter.
    before = first - 1
    if first and word_ids[before] == word_ids[first] and not text[slice(*offsets[before])].strip():
        first = before
    return [(first, places[-1] + 1)]
