"""What a sceptic can read off the text with no model, as named features."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import combinations

LONGEST_NGRAM = 4
NEIGHBOURS = 2
"""On each side of a word in a sentence."""
COUNT = "count of "
"""Starts the features that occur once for each time that a letter does."""

_START, _END = "\x02", "\x03"
_LONGEST_AFFIX = 3
_PLACES = 12
_RADICAL = re.compile("[بثجحخدذرزسشصضطظعغفقكلنه]")


def ngrams(text: str) -> Iterator[str]:
    """The character 1- to 4-grams, with a mark for each end of the text."""
    text = f"{_START}{text}{_END}"
    for size in range(1, LONGEST_NGRAM + 1):
        yield from (text[i : i + size] for i in range(len(text) - size + 1))


def typed_ngrams(text: str) -> Iterator[str]:
    """Those of the plain text and, since a model sees the difference, of the text as typed."""
    yield from ngrams(_plain(text))
    if text != _plain(text):
        yield from (f"typed {gram}" for gram in ngrams(text))


def word_features(word: str) -> Iterator[str]:
    """A word's n-grams, its letters by place, their counts, its length and its shape.

    A vocalised word also gets those of its bare letters, whose places the vowels don't shift. And
    a word with capitals, or with marks in an unusual order, gets those of its spelling as typed.
    """
    plain = _plain(word)
    yield from _spelling(plain, "word")
    if word != plain:
        yield from _spelling(word, "typed")
    if (letters := _letters(plain)) != plain:
        yield from _spelling(letters, "letters")
    # A pattern puts letters between the radicals, so a root shows in pairs that don't touch.
    yield from (f"pair {a}{b}" for a, b in combinations(letters[:_PLACES], 2))
    yield from (f"{COUNT}{letter}" for letter in plain)


def neighbour_features(before: str, after: str) -> Iterator[str]:
    """Of the words around one, from the sentence's text on each side of it."""
    left, right = re.split(r"\s+", before)[::-1], re.split(r"\s+", after)
    # Place 0 is what is written onto the word, as a clitic or a comma is.
    for side, words in (("before", left), ("after", right)):
        for place, typed in enumerate([*words, *[""] * NEIGHBOURS][: NEIGHBOURS + 1]):
            word = _plain(typed)
            if typed != word:
                yield f"{side} {place} typed {typed}"
                yield f"{side} {place} typed with capitals {typed != typed.lower()}"
            yield f"{side} {place} is {_letters(word)}"
            for size in range(1, min(len(word), _LONGEST_AFFIX) + 1):
                yield f"{side} {place} starts {word[:size]}"
                yield f"{side} {place} ends {word[-size:]}"


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).lower().split())


def _letters(word: str) -> str:
    return "".join(char for char in word if unicodedata.category(char) != "Mn")


def _spelling(word: str, name: str) -> Iterator[str]:
    length = len(word)
    yield from (f"{name} has {gram}" for gram in ngrams(word))
    yield f"{name} length {length}"
    for place in range(min(length, _PLACES)):
        yield f"{name} {place} from the start {word[place]}"
        yield f"{name} {place} from the end {word[-1 - place]}"
        yield f"{name} {place} of {length} {word[place]}"
    # The shape keeps only the letters that patterns are mostly made of, so that مشروب and مفعول
    # have the same.
    shape = _RADICAL.sub("C", word)
    yield f"{name} shape {shape}"
    yield from (f"{name} shape has {gram}" for gram in ngrams(shape))
    yield f"{name} ends {word[:1]} {word[-1:]}"
