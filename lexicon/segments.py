"""Cut a written word into its morphemes: clitics, affixes and the stem."""

import re
from collections.abc import Sequence
from itertools import pairwise

from wazn.lexicon.camel import Camel
from wazn.lexicon.lookup import fitting_analyses
from wazn.packages.spelling.keys import word_key

# Before a suffix ة is written ت and ى becomes ا or ي, and a last hamza may change its seat.
_ALIKE = ("ةته", "ءاوي")


def cut_word(word: str, morphemes: Sequence[str]) -> tuple[str, ...] | None:
    """The pieces of `word` that are these morphemes; None if they don't spell it.

    The morphemes may be spelt as they are when apart, as in ل+ال+مدرسة+ه. A vowel sign stays with
    its letter, unless the morphemes spell the word exactly and say otherwise.
    """
    if "".join(morphemes) == word:
        return tuple(filter(None, morphemes))
    keys = [key for key in map(_letters, morphemes) if key]
    written = [(place, letter) for place, sign in enumerate(word) for letter in _letters(sign)]
    for spelling in (keys, _with_short_article(keys)):
        letters = "".join(spelling)
        if len(letters) == len(written) and all(
            map(_is_alike, letters, (w for _, w in written), strict=True)
        ):
            cuts = {written[len("".join(spelling[:i]))][0] for i in range(1, len(spelling))}
            ends = sorted({0, *cuts, len(word)})
            return tuple(word[start:end] for start, end in pairwise(ends))
    return None


def segment(camel: Camel, word: str) -> tuple[str, ...] | None:
    """A word's morphemes, if all of the database's analyses of it cut it in the same places."""
    tagged = {analysis.get("bw", "") for analysis in fitting_analyses(camel, word, {})}
    # An analysis reads as وَ/CONJ+كِتاب/NOUN+ُ/CASE_DEF_NOM, with "(null)" for a silent suffix.
    cuts = {cut_word(word, re.findall(r"([^+/(]*)(?:\(null\))?/[^+]*", tags)) for tags in tagged}
    return cuts.pop() if len(cuts) == 1 else None


def _letters(text: str) -> str:
    return word_key(text).replace(" ", "")


def _is_alike(letter: str, other: str) -> bool:
    return letter == other or any(letter in kind and other in kind for kind in _ALIKE)


def _with_short_article(morphemes: Sequence[str]) -> list[str]:
    """After the preposition ل, the article loses its alif."""
    return [
        morpheme[1:] if before == "ل" and morpheme.startswith("ال") else morpheme
        for before, morpheme in zip(["", *morphemes], morphemes, strict=False)
    ]
