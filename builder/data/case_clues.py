"""What gives an Arabic word's case away in writing, so that a recipe can leave such words out."""

import logging
import re
from collections import Counter

from wazn.packages.errors import first_few
from wazn.packages.spelling.keys import lemma_key, word_key
from wazn.packages.tables.table import Table

CASE_CLUE = "case_clue"
NO_CLUE = "none"

_VOWEL_SIGNS = re.compile("[\u064b-\u0652]")
_LETTERS = "[\u0621-\u064a\u0670\u0671]"
_PRONOUN = re.compile("(?<=...)(هما|كما|ها|هم|هن|كم|كن|نا|ه|ك)$")
_SUFFIX = re.compile("(ون|ين|ان|ا|و|ي)$")
_FIVE_NOUNS = re.compile("(اب|اخ|ذ)[اوي]")
_PREPOSITION = re.compile("[وف]?[بلك](ا?ل)?")
_WITH_PREPOSITION = re.compile("[وف]?(بال|كال|لل)...")

log = logging.getLogger(__name__)


def with_case_clues(table: Table) -> Table:
    """Take the vowel signs off the words and sentences, and name any clue that each word keeps.

    Most case endings are vowel signs, which even unvocalised text writes here and there.
    """
    table = _unvocalised(table)
    names = ("surface", "lemma", "pos", "number", "sentence", "start", "end")
    clues = [_clue(*row) for row in zip(*map(table.get, names), strict=True)]
    if counts := Counter(clue for clue in clues if clue != NO_CLUE):
        log.info(
            "%s of %s words can show their case without the sentence (%s).",
            f"{counts.total():,}", f"{len(clues):,}",
            first_few(f"{clue}: {count:,}" for clue, count in counts.most_common()),
        )  # fmt: skip
    return table.with_columns(**{CASE_CLUE: clues})


def _unvocalised(table: Table) -> Table:
    changed = {
        name: [_VOWEL_SIGNS.sub("", cell) or cell for cell in table[name]]
        for name in ("surface", "sentence")
        if name in table
    }
    for name in ("start", "end"):
        if name in table and "sentence" in table:
            changed[name] = [
                str(int(place) - len(_VOWEL_SIGNS.findall(sentence[: int(place)])))
                if place.isdecimal()
                else place
                for place, sentence in zip(table[name], table["sentence"], strict=True)
            ]
    return table.with_columns(**changed)


def _clue(word: str, lemma: str, pos: str, number: str, sentence: str, start: str, end: str) -> str:
    """Judged without the case itself, so that a word is left out whichever case it has."""
    before = after = ""
    if start.isdecimal():
        # A treebank may cut clitics off a word, but the model sees them written with it.
        stop = int(end) if end.isdecimal() else int(start) + len(word)
        before = re.split(f"(?!{_LETTERS}).", sentence[: int(start)])[-1]
        after = re.split(f"(?!{_LETTERS}).", sentence[stop:])[0]
    if pos.upper() == "PRON":
        return "pronoun"
    if not re.search(_LETTERS, word):
        return "not-arabic"
    stem = lemma_key(lemma).replace("\u0651", "")
    if _PREPOSITION.fullmatch(before) or (
        _WITH_PREPOSITION.match(word) and not (stem and word_key(word).startswith(stem))
    ):
        return "preposition"
    is_whole = after or word.startswith("ال") or (stem and word_key(word).endswith(stem))
    host = word if is_whole else _PRONOUN.sub("", word)
    is_singular = number.lower() in ("sing", "sg", "singular")
    # Before a pronoun, the case vowel chooses a last hamza's seat: أصدقاؤه, أصدقاءه, أصدقائه.
    has_seat = host[-1] in "ءؤئ" and host != word + after
    return "ending" if has_seat or _has_case_suffix(host, stem, is_singular) else NO_CLUE


def _has_case_suffix(word: str, lemma: str, is_singular: bool) -> bool:
    """The accusative's alif, the endings of duals and sound plurals, and those of أبو and ذو."""
    if _FIVE_NOUNS.fullmatch(word_key(word)) or word.endswith("ا"):
        return True
    if not (suffix := _SUFFIX.search(word)):
        return False
    # The ان of مكان and the ي of عربي belong to the word.
    return not is_singular or not (lemma or suffix[0]).endswith(suffix[0])
