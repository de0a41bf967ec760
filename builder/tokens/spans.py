"""Find the bytes of a word that each of its tokens stands for."""

import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

Span = tuple[int, int]

UNKNOWN = "\ufffd".encode()
"""What the unknown token spells."""


def token_spans(word: str, pieces: Sequence[bytes]) -> list[Span]:
    """The spans of the tokens that spell these pieces, in the word's UTF-8 bytes less its spaces.

    A token that is only a space has no span. Signs that the tokenizer drops, such as vowel marks,
    go with the token before them.
    """
    pieces = [bare for piece in pieces if (bare := piece.replace(b" ", b""))]
    word, spelt = word.replace(" ", ""), b"".join(pieces)
    cuts = list(accumulate(map(len, pieces[:-1])))
    if spelt != word.encode():
        cuts = _traced_back(cuts, spelt.decode(errors="surrogateescape"), word)
    return list(pairwise(sorted({0, *cuts, len(word.encode())})))


def _traced_back(cuts: Sequence[int], spelt: str, word: str) -> list[int]:
    """Move cuts in what a tokenizer made of a word to their places in the word itself."""
    spelt_starts, word_starts = _byte_starts(spelt), _byte_starts(word)
    matcher = SequenceMatcher(None, _skeleton(spelt), _skeleton(word), autojunk=False)
    origins = {
        spelt_start + step: (word_start + step if word_start + step < word_end else None, word_end)
        for _, spelt_start, spelt_end, word_start, word_end in matcher.get_opcodes()
        for step in range(spelt_end - spelt_start)
    }
    moved = []
    for cut in cuts:
        sign = bisect_right(spelt_starts, cut) - 1
        origin, following = origins[sign]
        if origin is None:  # one sign became several, as a ligature does, so the cut is inside it
            moved.append(max(word_starts[following] - 1, 0))
        else:
            place = word_starts[origin] + cut - spelt_starts[sign]
            moved.append(min(place, word_starts[origin + 1] - 1))
    return moved


def _byte_starts(text: str) -> list[int]:
    return list(accumulate((len(s.encode(errors="surrogateescape")) for s in text), initial=0))


def _skeleton(text: str) -> list[str]:
    """Each sign as no normaliser changes it. All marks are alike, since NFC reorders them."""
    bases = (unicodedata.normalize("NFKD", sign)[0].casefold() for sign in text)
    return ["" if unicodedata.combining(base) else base for base in bases]
