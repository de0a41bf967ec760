"""A word's root, lemma and pattern, as far as the database and what is known of it decide them."""

import unicodedata
from collections.abc import Iterable, Mapping

from wazn.lexicon.camel import Camel
from wazn.lexicon.clues import Analysis, Clue, clues, preferences
from wazn.packages.spelling.keys import (
    ARABIC_FOR_PERSIAN,
    is_arabic,
    root_key,
    strip_diacritics,
    strip_invisible,
    usual_spellings,
    with_alifs,
    word_key,
)

FIELDS = ("root", "lemma", "pattern")

_MARKS = [0x0640, 0x0653, *range(0x0656, 0x0660), *range(0x06D6, 0x06EE)]
_PLAIN = str.maketrans({**ARABIC_FOR_PERSIAN, **dict.fromkeys(map(chr, _MARKS), "")})


def look_up(camel: Camel, surface: str, known: Mapping[str, str]) -> dict[str, list[str]]:
    """The candidates for each of `FIELDS`; all empty if no analysis fits."""
    analyses = fitting_analyses(camel, surface, known)
    patterns = {
        stem.get("pattern", "")
        for a in analyses
        for stem in camel.database.lemma_hash.get(a["lex"], ())
        if stem["diac"] == a["stem"]
    }
    return {
        "root": _roots(analyses),
        "lemma": sorted({a["lex"] for a in analyses}),
        "pattern": sorted(patterns),
    }


def fitting_analyses(camel: Camel, surface: str, known: Mapping[str, str]) -> list[Analysis]:
    """The database's analyses of a word that fit every clue. A known root is in Arabic letters."""
    word = _in_plain_letters(surface)
    tests = clues(word, known)
    fitting = [a for a in _analyses(camel, word) if all(fits(a) for fits in tests)]
    return _narrowed(fitting, preferences(word, known))


def nearest_roots(camel: Camel, surface: str, known: Mapping[str, str]) -> list[str]:
    """For a word that no analysis fits, the roots of those that come closest.

    These are no labels. They only keep the word in one split with its likely relatives.
    """
    word = _in_plain_letters(surface)
    return _roots(_narrowed(_analyses(camel, word), clues(word, known) + preferences(word, known)))


def _narrowed(analyses: list[Analysis], tests: Iterable[Clue]) -> list[Analysis]:
    """Each test keeps the analyses that pass it, unless none does."""
    for passes in tests:
        analyses = list(filter(passes, analyses)) or analyses
    return analyses


def _roots(analyses: Iterable[Analysis]) -> list[str]:
    return sorted({a["root"] if root_key(a.get("root", "")) else "NTWS" for a in analyses})


def _in_plain_letters(surface: str) -> str:
    """Without tatweel, invisible signs, Quranic reading marks or Persian letters."""
    return strip_invisible(unicodedata.normalize("NFKC", surface).translate(_PLAIN))


def _analyses(camel: Camel, word: str) -> list[Analysis]:
    """Those of the fullest spelling that the database knows, and any that has the word's alifs."""
    if not is_arabic(word):
        return []
    full, analyses = word_key(with_alifs(word)), list[Analysis]()
    for spelling in usual_spellings(word):
        found = camel.analyzer.analyze(strip_diacritics(spelling))
        found = [a for a in found if a["source"] in ("lex", "spvar")]
        analyses += [a for a in found if not analyses or word_key(with_alifs(a["diac"])) == full]
    return analyses
