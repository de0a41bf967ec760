"""Where the two sentences of a minimal pair differ."""

import os.path
import re
import unicodedata
from collections import Counter

from wazn.packages.spelling.keys import strip_invisible


def as_read(text: str) -> str:
    """One spelling for texts that differ in nothing that a reader could see."""
    return " ".join(unicodedata.normalize("NFC", strip_invisible(text)).split())


def shared_ends(first: str, second: str) -> tuple[int, int]:
    """How many characters two texts start with alike, and how many of the rest end alike."""
    start = len(os.path.commonprefix([first, second]))  # noqa: RUF071 (these are no paths)
    end = len(os.path.commonprefix([first[start:][::-1], second[start:][::-1]]))  # noqa: RUF071
    return start, end


def changed_letters(first: str, second: str) -> tuple[str, str]:
    """What one text has in place of the other's: ("", "ة") for بيت كبير and بيت كبيرة."""
    first, second = as_read(first), as_read(second)
    start, end = shared_ends(first, second)
    return first[start : len(first) - end], second[start : len(second) - end]


def own_words(first: str, second: str) -> tuple[list[str], list[str]]:
    """The words of each text that the other lacks, without any punctuation around them."""
    ours, theirs = (Counter(map(_bare, text.split())) for text in (first, second))
    return list((ours - theirs).elements()), list((theirs - ours).elements())


def word_spans(first: str, second: str, index: int) -> list[tuple[int, int]]:
    """Where each text has its word of this index, without the punctuation that both have there."""
    words = [list(re.finditer(r"\S+", text))[index] for text in (first, second)]
    start, end = shared_ends(words[0][0], words[1][0])
    before = min(start, _punctuation(words[0][0]), *(len(word[0]) - 1 for word in words))
    after = min(end, _punctuation(words[0][0][::-1]), *(len(w[0]) - before - 1 for w in words))
    return [(word.start() + before, word.end() - after) for word in words]


def _bare(word: str) -> str:
    return word[_punctuation(word) : len(word) - _punctuation(word[::-1])] or word


def _punctuation(word: str) -> int:
    """How many characters come before its first letter, vowel sign or digit."""
    letters = (at for at, char in enumerate(word) if unicodedata.category(char)[0] in "LMN")
    return next(letters, len(word))
