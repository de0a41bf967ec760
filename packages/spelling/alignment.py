"""Find a word in a text that may write its vowels or hamza differently, or join it to others."""

import re
import unicodedata
from functools import cache
from itertools import chain, islice, product

from wazn.packages.spelling.keys import usual_spellings, word_key

Span = tuple[int, int]

_CONFUSED = str.maketrans("ة٠١٢٣٤٥٦٧٨٩ךםןףץ", "ه0123456789כמנפצ")
_OTHER_READINGS = {**dict.fromkeys("أإؤئ", "ء"), "ى": "ا", "\u0670": "ا"}
"""A hamza may sit on any seat, and an alif be written in two more ways. Yet قال is not قيل."""
_MOST_SPELLINGS = 256
_BEFORE_A_SUFFIX = {"ه": "ت", "ה": "ת"}
"""The feminine endings of Arabic and Hebrew, as `_letters` has them, and their joined forms."""
# The clitics of standard Arabic, of its larger dialects and of Hebrew, as `word_key` spells them.
_PROCLITICS = re.compile("ا?[وف]?(م?ا|م|ع|[بلكسحه]|يا)?(ا?ل)?|ו?[כמ]?ש?[בכלמ]?ה?")
_ENCLITICS = re.compile("ل?(ني|نا|[يهكو]|ه[امن]|ك[يمنو]|[هك]ما)?(ه|ها)?ش?")


def end_of(word: str, text: str, start: int) -> int | None:
    """Where `word` ends, with any vowel signs on it, if `text` goes on with it at `start`."""
    end = start + len(word) if text.startswith(word, start) else _loose_end(word, text, start)
    while end is not None and end < len(text) and unicodedata.category(text[end]) == "Mn":
        end += 1
    return end


def find_word(word: str, token: str) -> Span | None:
    """The place of `word` in a token that has nothing else but clitics and punctuation."""
    word = word[slice(*visible_span(word, (0, len(word))))]
    exact = [start for start in range(len(token)) if token.startswith(word, start)]
    loose = [start for start in range(len(token)) if _letters(token[start])]
    for start in exact + loose:
        end = end_of(word, token, start)
        # After the preposition ل, the article loses its alif.
        if not end and word.startswith("ال") and word_key(token[:start]).endswith("ل"):
            end = end_of(word[1:], token, start)
        if end and _are_clitics(token[:start], token[end:]):
            return start, end
    return None


def is_word_at(word: str, text: str, span: Span) -> bool:
    """Whether a span of the text is this word and no more, but for what joining does to it.

    Where it joins another word it may have lost a letter, as من has in مما, or the ة of كلمة may
    have become the ت of كلمته. A span that only stops short of that letter is not the word.
    """
    start, end = span
    written = text[start:end]
    if written == word or end_of(word, written, 0) == len(written):
        return True
    before, after = "".join(map(_letters, text[:start])), "".join(map(_letters, text[end:]))[:1]
    forms = _spellings(word)
    if before[-1:].isalpha():
        losses = {(form, lost) for form in forms for lost in (form[0], "ال")}
        forms |= {form.removeprefix(lost) for form, lost in losses if not before.endswith(lost)}
    if after.isalpha():
        forms -= {""}
        changed = {form[:-1] + _BEFORE_A_SUFFIX.get(form[-1], form[-1]) for form in forms}
        forms |= changed | {form[:-1] for form in forms if form[-1] != after}
    return not forms.isdisjoint(_spellings(written))


def visible_span(text: str, span: Span) -> Span:
    """A span without the spaces, direction marks and tatweels at its ends, unless it is no more."""
    seen = [place for place in range(*span) if not _is_blank(text[place])]
    return (seen[0], seen[-1] + 1) if seen else span


def _is_blank(char: str) -> bool:
    return char.isspace() or char == "\u0640" or unicodedata.category(char) == "Cf"


def _are_clitics(before: str, after: str) -> bool:
    """Only the letters that touch the word count, so a hyphen or an apostrophe sets it off."""
    prefix = re.split(r"[\W\d_]", word_key(before))[-1]
    suffix = re.split(r"[\W\d_]", word_key(after))[0]
    return bool(_PROCLITICS.fullmatch(prefix) and _ENCLITICS.fullmatch(suffix))


def _loose_end(word: str, text: str, start: int) -> int | None:
    wanted = _spellings(word)
    seen, found = {""}, None
    for end in range(start + 1, len(text) + 1):
        options = _readings(text[end - 1])
        seen = {s + o for s in seen for o in options if any(w.startswith(s + o) for w in wanted)}
        if not seen:
            break
        if seen & wanted and any(options):
            found = end
    return found


def _spellings(word: str) -> set[str]:
    """The letters that a word may be read as."""
    found = (
        islice(product(*map(_readings, spelling)), _MOST_SPELLINGS)
        for spelling in usual_spellings(word)
    )
    return set(map("".join, chain.from_iterable(found))) - {""}


def _readings(char: str) -> tuple[str, ...]:
    return (_letters(char), *_OTHER_READINGS.get(char, ""))


@cache
def _letters(char: str) -> str:
    return " " if char.isspace() else word_key(char).translate(_CONFUSED)
