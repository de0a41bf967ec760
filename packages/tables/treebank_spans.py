"""Where a treebank's tokens lie in their sentence, and its words in their tokens."""

import re
from collections.abc import Sequence

from wazn.packages.spelling.alignment import Span, end_of, is_word_at

_GAP = re.compile(r"[\s\u061c\u200b-\u200f\u202a-\u202e\u2066-\u2069\ufeff]*")


class NotAlignedError(Exception):
    """A sentence's text doesn't hold its tokens."""


def token_spans(sentence: str, forms: Sequence[str]) -> list[Span]:
    """Each token's place. Only spaces and direction marks may lie between two."""
    spans, end = [], 0
    for form, following in zip(forms, [*forms[1:], " "], strict=False):
        start = len(sentence) - len(sentence[end:].lstrip())
        if not sentence.startswith(form, start) and (gap := _GAP.match(sentence, start)):
            start = gap.end()
        if sentence.startswith(form + following, start) and following != " ":
            found: int | None = start + len(form)  # the next token may be a vowel sign
        else:
            found = end_of(form, sentence, start)
        if found is None:
            raise NotAlignedError(f"its text doesn't go on with {form!r} at character {start}")
        spans.append((start, end := found))
    return spans


def word_spans(token: str, words: Sequence[str]) -> list[Span | None]:
    """Where each word of a multiword token lies in it; None if it has no letters there.

    Words are matched from both ends. One that joining has changed, as the ة of كلمة in كلمته,
    gets what is left between, if that still spells it.
    """
    # In בהר the ה is the noun's, and not that of the unwritten article before it.
    ways = (_matched(token, words, from_left) for from_left in range(len(words), -1, -1))
    return max(ways, key=_coverage)


def _coverage(spans: Sequence[Span | None]) -> tuple[int, int]:
    """It is best to cover the most letters, and then to cover the fewest twice."""
    places = [place for span in spans if span for place in range(*span)]
    return len(set(places)), -len(places)


def _matched(token: str, words: Sequence[str], from_left: int) -> list[Span | None]:
    """With at most `from_left` words matched from the token's start, and the rest from its end."""
    spans: dict[int, Span] = {}
    left, right, pending = 0, len(token), list(range(len(words)))
    while pending and len(spans) < from_left and (end := end_of(words[pending[0]], token, left)):
        spans[pending.pop(0)] = (left, end)
        left = end
    while pending:
        starts = range(right - 1, left - 1, -1)
        word = words[pending[-1]]
        start = next((i for i in starts if end_of(word, token[:right], i) == right), None)
        if start is None:
            break
        spans[pending.pop()], right = (start, right), start
    # The word may share a letter with the one before, as نا does in منا.
    places = [(left, right), (max(left - 1, 0), right)] if left < right else []
    fits = [(i, span) for span in places for i in pending if is_word_at(words[i], token, span)]
    return list(map((spans | dict(fits[:1])).get, range(len(words))))
