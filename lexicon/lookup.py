"""A word's root, lemma and pattern, as far as the database and what is known of it decide them."""

import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

from wazn.lexicon.camel import Camel
from wazn.packages.spelling.keys import (
    ARABIC_FOR_PERSIAN,
    root_key,
    strip_diacritics,
    strip_invisible,
    usual_spellings,
    vowel_key,
    with_alifs,
    word_key,
)

FIELDS = ("root", "lemma", "pattern")

_TAGS = {"noun_prop": "PROPN", "prep": "ADP"}
_MARKS = [0x0640, 0x0653, *range(0x0656, 0x0660), *range(0x06D6, 0x06EE)]
_PLAIN = str.maketrans({**ARABIC_FOR_PERSIAN, **dict.fromkeys(map(chr, _MARKS), "")})


def look_up(camel: Camel, surface: str, known: Mapping[str, str]) -> dict[str, list[str]]:
    """The candidates for each of `FIELDS`; all empty if the word has no analysis."""
    analyses = fitting_analyses(camel, surface, known)
    patterns = {
        stem.get("pattern", "")
        for a in analyses
        for stem in camel.database.lemma_hash.get(a["lex"], ())
        if stem["diac"] == a["stem"]
    }
    roots = {a.get("root", "") for a in analyses}
    return {
        "root": sorted({root if root_key(root) else "NTWS" for root in roots}),
        "lemma": sorted({a["lex"] for a in analyses}),
        "pattern": sorted(patterns),
    }


def fitting_analyses(camel: Camel, surface: str, known: Mapping[str, str]) -> list[dict[str, Any]]:
    """The database's analyses of a word, narrowed by what is known of it.

    Each clue (the spelling of hamza, vowel signs, and a known root, lemma or `pos`) keeps the
    analyses that agree with it, unless none does. A known root is in Arabic letters.
    """
    typed = _in_plain_letters(surface)
    text = with_alifs(typed)
    bare = strip_diacritics(text)
    clues: list[Callable[[dict[str, Any]], bool]] = [
        lambda a: root_key(a.get("root", "")) == root_key(known.get("root", "")) != "",
        lambda a: word_key(a["lex"]) == word_key(known.get("lemma", "")),
        lambda a: _tag(a["pos"]) == known.get("pos", "").upper(),
        lambda a: bare in map(strip_diacritics, usual_spellings(a["diac"])),
        lambda a: text != bare and vowel_key(with_alifs(a["diac"])) == vowel_key(text),
        lambda a: vowel_key(a["lex"]) == vowel_key(known.get("lemma", "")),
    ]
    analyses = _analyses(camel, typed)
    for agrees in clues:
        analyses = list(filter(agrees, analyses)) or analyses
    return analyses


def _in_plain_letters(surface: str) -> str:
    """Without tatweel, invisible signs, Quranic reading marks or Persian letters."""
    return strip_invisible(unicodedata.normalize("NFKC", surface).translate(_PLAIN))


def _analyses(camel: Camel, word: str) -> list[dict[str, Any]]:
    """Those of the fullest spelling that the database knows, and any that has the word's alifs."""
    full, analyses = word_key(with_alifs(word)), list[dict[str, Any]]()
    for spelling in usual_spellings(word):
        found = camel.analyzer.analyze(strip_diacritics(spelling))
        found = [a for a in found if a["source"] in ("lex", "spvar")]
        analyses += [a for a in found if not analyses or word_key(with_alifs(a["diac"])) == full]
    return analyses


def _tag(pos: str) -> str:
    """CAMeL's part of speech as a universal tag, for the open classes."""
    return _TAGS.get(pos, pos.partition("_")[0].upper())
