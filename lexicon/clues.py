"""What a user's row says of a word, as tests that a database's analysis of it must pass."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

from wazn.packages.spelling.keys import (
    SHADDA,
    SUKUN,
    is_arabic,
    lemma_key,
    root_key,
    strip_diacritics,
    usual_spellings,
    vowel_key,
    with_alifs,
    word_key,
)

Analysis = dict[str, Any]
Clue = Callable[[Analysis], bool]

_TAGS = {
    "noun_prop": "PROPN", "noun_num": "NUM", "prep": "ADP", "conj": "CCONJ", "conj_sub": "SCONJ",
    "interj": "INTJ",
}  # fmt: skip
_OTHER_NAMES = {
    "N": "NOUN", "اسم": "NOUN", "V": "VERB", "فعل": "VERB", "AUX": "VERB", "ADJECTIVE": "ADJ",
    "صفة": "ADJ", "ADVERB": "ADV", "CONJ": "CCONJ", "PRO": "PRON", "DET": "PRON",
}  # fmt: skip
_CLOSED = {"ADP", "ADV", "CCONJ", "SCONJ", "PART", "PRON", "INTJ"}
_FITTING_TAGS = {
    "NOUN": {"NOUN", "NUM"},
    "ADJ": {"ADJ", "NOUN"},  # r13 files many adjectives as nouns, such as حزين and أصعب
    "NUM": {"NUM", "NOUN", "ADJ"},
    "VERB": {"VERB"},
    "PROPN": {"PROPN"},
    **dict.fromkeys(_CLOSED, _CLOSED),  # tag sets divide the function words differently
}

_LONG_LETTERS = {"\u064e": "اىة", "\u0650": "ي", "\u064f": "و"}
_MAY_STAND_FOR = {"ا": "أإآٱ", "ه": "ة", "ي": "ى", "ى": "ي"}
"""A writer may leave a hamza or two dots out. One who writes أ or آ means it."""


def clues(word: str, known: Mapping[str, str]) -> list[Clue]:
    """The word's letters and vowel signs, and the root, lemma and `pos` that are known.

    A root or lemma in other letters, and a tag of an unknown set, can't be compared and is no clue.
    """
    found: list[Clue] = [lambda a: may_spell(word, a["diac"])]
    if is_arabic(root := root_key(known.get("root", ""))):
        found.append(lambda a: root_key(a.get("root", "")) == root)
    if is_arabic(lemma := without_sense(known.get("lemma", ""))):
        found.append(lambda a: may_spell(lemma, without_sense(a["lex"])))
    if tags := _FITTING_TAGS.get(universal_tag(known.get("pos", ""))):
        found.append(lambda a: universal_tag(a["pos"]) in tags)
    return found


def preferences(word: str, known: Mapping[str, str]) -> list[Clue]:
    """Of the analyses that fit, one with the very tag, letters or lemma is better."""
    tag, bare = universal_tag(known.get("pos", "")), strip_diacritics(with_alifs(word))
    return [
        lambda a: universal_tag(a["pos"]) == tag,
        lambda a: bare in map(strip_diacritics, usual_spellings(a["diac"])),
        lambda a: vowel_key(a["lex"]) == vowel_key(known.get("lemma", "")),
    ]


def may_spell(typed: str, full: str) -> bool:
    """Whether a word, with as many vowel signs as its writer chose to put, may be this one."""
    return any(
        _agree(_signed_letters(ours), _signed_letters(theirs))
        for ours in usual_spellings(typed)
        for theirs in usual_spellings(full)
    )


def universal_tag(pos: str) -> str:
    """A part of speech of CAMeL, UniMorph or Universal Dependencies, as the last one names it."""
    name = _TAGS.get(pos.lower(), pos.partition("_")[0].upper())
    return _OTHER_NAMES.get(name, name)


def without_sense(lemma: str) -> str:
    """كَتَب for a dictionary's كَتَب-u_1; empty for a placeholder."""
    return re.split("[-_0-9]", lemma)[0] if lemma_key(lemma) else ""


def _signed_letters(word: str) -> list[tuple[str, set[str]]]:
    """Each letter with the signs on it."""
    found = re.findall("([^\u064b-\u0652])([\u064b-\u0652]*)", unicodedata.normalize("NFC", word))
    return [(letter, set(signs)) for letter, signs in found if word_key(letter)]


def _agree(typed: list[tuple[str, set[str]]], full: list[tuple[str, set[str]]]) -> bool:
    if len(typed) != len(full):
        return False
    letters = "".join(letter for letter, _ in full)
    for place, ((letter, signs), (theirs, their_signs)) in enumerate(zip(typed, full, strict=True)):
        if letter != theirs and theirs not in _MAY_STAND_FOR.get(letter, "") and letter != "ٱ":
            return False
        before, after = letters[:place], letters[place + 1 :]
        # The article's assimilation is written or not at will. Any other shadda is a consonant.
        may_assimilate = not before or re.fullmatch("[وف]?([بك]?[اٱ]|ل)ل", before)
        shows_doubling = SHADDA in signs or (signs and after)
        if shows_doubling and not may_assimilate and SHADDA in signs ^ their_signs:
            return False
        if not _vowels_agree(signs - {SHADDA}, their_signs - {SHADDA}, theirs, after):
            return False
    return True


def _vowels_agree(typed: set[str], full: set[str], letter: str, after: str) -> bool:
    """The last letter's vowel, and that of an alif of liaison, depend on the sentence."""
    if not typed or typed == full or letter in "اٱ" or not after:
        return True
    if after in ("ا", "ى") and "\u064b" in typed | full:  # the tanwin may sit on either letter
        return True
    if full:
        return False
    # A database may leave out the sukun, and a short vowel before its own long letter.
    return all(sign == SUKUN or after[0] in _LONG_LETTERS.get(sign, "") for sign in typed)
