"""A word's root, lemma and pattern, as far as the database and what is known of it decide them."""

import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

from wazn.lexicon.camel import Camel
from wazn.packages.spelling.keys import root_key, strip_diacritics, vowel_key, word_key

FIELDS = ("root", "lemma", "pattern")

_TAGS = {"noun_prop": "PROPN", "prep": "ADP"}


def look_up(camel: Camel, surface: str, known: Mapping[str, str]) -> dict[str, list[str]]:
    """The candidates for each of `FIELDS`; all empty if the word has no analysis.

    Each clue (the spelling of hamza, vowel signs, and a known root, lemma or `pos`) keeps the
    analyses that agree with it, unless none does.
    """
    text = unicodedata.normalize("NFKC", surface).replace("\u0640", "")
    text = "".join(char for char in text if unicodedata.category(char) != "Cf")
    bare = strip_diacritics(text)
    clues: list[Callable[[dict[str, Any]], bool]] = [
        lambda a: root_key(a.get("root", "")) == root_key(known.get("root", "")) != "",
        lambda a: word_key(a["lex"]) == word_key(known.get("lemma", "")),
        lambda a: _tag(a["pos"]) == known.get("pos", "").upper(),
        lambda a: strip_diacritics(a["diac"]) == bare,
        lambda a: text != bare and vowel_key(a["diac"]) == vowel_key(text),
        lambda a: vowel_key(a["lex"]) == vowel_key(known.get("lemma", "")),
    ]
    analyses = [a for a in camel.analyzer.analyze(bare) if a["source"] in ("lex", "spvar")]
    for agrees in clues:
        analyses = list(filter(agrees, analyses)) or analyses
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


def _tag(pos: str) -> str:
    """CAMeL's part of speech as a universal tag, for the open classes."""
    return _TAGS.get(pos, pos.partition("_")[0].upper())
