"""Find a word in a text that may write its vowels or its hamza differently."""

import unicodedata
from functools import cache

from wazn.packages.spelling.keys import usual_spellings, word_key

Span = tuple[int, int]

# The place is already known to within a word, so letters that writers confuse can all be one.
_CONFUSED = str.maketrans("ءوية٠١٢٣٤٥٦٧٨٩", "اااه0123456789")


def end_of(word: str, text: str, start: int) -> int | None:
    """Where `word` ends, with any vowel signs on it, if `text` goes on with it at `start`."""
    end = start + len(word) if text.startswith(word, start) else _loose_end(word, text, start)
    while end is not None and end < len(text) and unicodedata.category(text[end]) == "Mn":
        end += 1
    return end


def find_word(word: str, text: str) -> Span | None:
    """The first place of `word` in a short text, such as a token with its clitics."""
    starts = [text.index(word)] if word in text else range(len(text))
    for start in starts:
        if (word in text or _letters(text[start])) and (end := end_of(word, text, start)):
            return start, end
    return None


def _loose_end(word: str, text: str, start: int) -> int | None:
    wanted = {"".join(map(_letters, spelling)) for spelling in usual_spellings(word)} - {""}
    seen, found = {""}, None
    for end in range(start + 1, len(text) + 1):
        char = text[end - 1]
        options = ("", "ا") if char == "\u0670" else (_letters(char),)
        seen = {s + o for s in seen for o in options if any(w.startswith(s + o) for w in wanted)}
        if not seen:
            break
        if seen & wanted and any(options):
            found = end
    return found


@cache
def _letters(char: str) -> str:
    return " " if char.isspace() else word_key(char).translate(_CONFUSED)
