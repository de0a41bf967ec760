"""Is a model's answer the expected word?"""

import re
import unicodedata
from dataclasses import dataclass

from wazn.packages.spelling.keys import strip_diacritics, strip_invisible, vowel_key

_AROUND = re.compile(r"^[\W_]+|[^\w\u064b-\u0652\u0670]+$")


@dataclass(frozen=True)
class Marks:
    strict: bool
    """The first line is the word and nothing else, with its vowels if the word shows them."""
    letters: bool
    """The same, whatever the vowel signs."""
    lenient: bool
    """Alakeel et al.'s rule: the word's letters occur anywhere, so a list of guesses scores."""


def mark(answer: str, expected: str) -> Marks:
    """Score an answer three ways. Quotes, punctuation and letter case around a word don't count."""
    answer, expected = _normal(answer), _normal(expected)
    line = _AROUND.sub("", answer.strip().partition("\n")[0])
    bare = strip_diacritics(expected)
    letters = strip_diacritics(line) == bare
    strict = letters and (expected == bare or vowel_key(line) == vowel_key(expected))
    return Marks(strict, letters, bare in strip_diacritics(answer))


def _normal(text: str) -> str:
    return strip_invisible(unicodedata.normalize("NFKC", text).replace("\u0640", "").lower())
