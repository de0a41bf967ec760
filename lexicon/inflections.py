"""The inflections that running text has, how often, and how each is spelt."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from wazn.packages.spelling.keys import SHADDA, strip_diacritics

Entry = Mapping[str, Any]
"""A stem of a CAMeL database, or one of its analyses of a word."""

Stem = Literal["singular", "broken", "any", "perfect", "imperfect"]


@dataclass(frozen=True)
class Inflection:
    """One way to inflect a lemma: unvocalised affixes around one kind of stem."""

    share: int
    """Words in a thousand of its part of speech."""
    stem: Stem
    prefix: str = ""
    suffix: str = ""
    form: str = ""
    """The gender and number that the affixes mark, in CAMeL's letters, such as `fs`."""
    person: str = ""
    is_rare: bool = False
    """A database allows it for far more lemmas than writers do, so only frequent ones take it."""

    def describes(self, reading: Entry) -> bool:
        """Whether an analysis reads the affixes as this inflection."""
        return (
            (reading.get("form_gen", "") + reading.get("form_num", "")).endswith(self.form)
            and self.person in ("", reading.get("per"))
            and (reading.get("prc0") == "Al_det") == (self.prefix == "ال")
        )


def _nominal(
    indefinite: int, definite: int, stem: Stem, suffix: str, form: str, is_rare: bool = False
) -> list[Inflection]:
    return [
        Inflection(share, stem, article, suffix, form, is_rare=is_rare)
        for share, article in [(indefinite, ""), (definite, "ال")]
        if share
    ]


# The shares are rounded from samples of two treebanks of news (see docs/reference/recipes.md).
INFLECTIONS = {
    "NOUN": [
        *_nominal(255, 190, "singular", "", "ms"),
        *_nominal(30, 0, "singular", "ا", "ms"),
        *_nominal(135, 90, "singular", "ة", "fs"),
        *_nominal(75, 75, "broken", "", "s"),
        *_nominal(50, 60, "any", "ات", "fp", is_rare=True),
        *_nominal(7, 11, "any", "ين", "mp", is_rare=True),
        *_nominal(3, 7, "any", "ون", "mp", is_rare=True),
        *_nominal(4, 3, "singular", "ين", "md", is_rare=True),
        *_nominal(2, 1, "singular", "تين", "fd", is_rare=True),
        *_nominal(2, 0, "singular", "ان", "md", is_rare=True),
    ],
    "ADJ": [
        *_nominal(120, 250, "singular", "", "ms"),
        *_nominal(35, 0, "singular", "ا", "ms"),
        *_nominal(160, 390, "singular", "ة", "fs"),
        *_nominal(2, 2, "broken", "", "s"),
        *_nominal(2, 2, "singular", "ات", "fp", is_rare=True),
        *_nominal(11, 11, "singular", "ين", "mp", is_rare=True),
        *_nominal(3, 5, "singular", "ون", "mp", is_rare=True),
        *_nominal(2, 2, "singular", "تين", "fd", is_rare=True),
        *_nominal(3, 0, "singular", "ان", "md", is_rare=True),
    ],
    "VERB": [
        Inflection(240, "perfect", "", "", "ms", "3"),
        Inflection(220, "perfect", "", "ت", "fs", "3"),
        Inflection(28, "perfect", "", "وا", "mp", "3"),
        Inflection(4, "perfect", "", "نا", "p", "1", is_rare=True),
        Inflection(2, "perfect", "", "ا", "md", "3", is_rare=True),
        Inflection(250, "imperfect", "ي", "", "ms", "3"),
        Inflection(170, "imperfect", "ت", "", "fs", "3"),
        Inflection(46, "imperfect", "ي", "ون", "mp", "3"),
        Inflection(23, "imperfect", "ن", "", "p", "1", is_rare=True),
        Inflection(13, "imperfect", "أ", "", "s", "1", is_rare=True),
        Inflection(4, "imperfect", "ي", "ن", "fp", "3", is_rare=True),
    ],
}


def spellings(inflection: Inflection, stems: Sequence[Entry]) -> Iterator[tuple[str, str]]:
    """What a lemma with these stems may look like in an inflection: (word, vocalised stem).

    These are guesses for the analyzer to confirm, which is much quicker than generating.
    """
    if inflection.suffix == "ات" and stems[0]["pos"] == "noun" and not has_listed_plural(stems):
        return
    fitting = [stem for stem in stems if _takes(stem, inflection)]
    if inflection.stem == "imperfect" and not inflection.suffix and fitting:
        # The indicative's stem is the fullest: يقول, يرمي and يمدّ, not يقل, يرم and يمدد.
        fullest = max(map(_fullness, fitting))
        fitting = [stem for stem in fitting if _fullness(stem) == fullest]
    for stem in dict.fromkeys(stem["diac"] for stem in fitting):
        letters = inflection.prefix + strip_diacritics(stem)
        yield letters + inflection.suffix, stem
        if inflection.stem == "broken":  # such as أجهزة
            yield letters + "ة", stem


def is_singular_stem(stem: str, lemma: str) -> bool:
    """Whether a nominal stem has its lemma's letters, as no broken plural's stem does."""
    return strip_diacritics(stem) == strip_diacritics(lemma).removesuffix("ة")


def _takes(stem: Entry, inflection: Inflection) -> bool:
    if inflection.stem in ("perfect", "imperfect"):
        return stem.get("asp") == inflection.stem[0] and stem.get("vox") == "a"
    is_singular = is_singular_stem(stem["diac"], stem["lex"]) and stem.get("num") != "p"
    if inflection.stem == "broken":
        # A noun's other stem is nearly always a plural, and an adjective's another spelling.
        return stem.get("num") == "p" or (stem["pos"] == "noun" and not is_singular)
    if stem["pos"] == "noun" and inflection.stem == "singular":
        if inflection.form.endswith("d") and stem["stemcat"] not in ("Ndu", "Napdu"):
            return False  # other categories that allow a dual are mostly of verbal nouns
        # A noun keeps its own gender: الضامنة is possible, but it is not how ضامن is met.
        return is_singular and stem["lex"].endswith("ة") == inflection.form.startswith("f")
    return is_singular or inflection.stem == "any"


def has_listed_plural(stems: Sequence[Entry]) -> bool:
    """Whether a noun's plural in ات is in use, as far as a database shows.

    r13 lets nearly any verbal noun take ات (إدلاءات). A plural that its makers met has an entry
    with a gloss of its own (إجراءات, "measures").
    """
    suffixed = ("NAt", "NAn", "Nayn")
    singular = {stem.get("gloss") for stem in stems if not stem["stemcat"].startswith(suffixed)}
    return stems[0]["lex"].endswith("ة") or any(
        stem["stemcat"].startswith("Nall")
        or (stem["stemcat"].startswith("NAt") and stem.get("gloss") not in singular)
        for stem in stems
    )


def _fullness(stem: Entry) -> tuple[int, bool]:
    letters = re.sub(r"([^وي])\1$", r"\1", strip_diacritics(stem["diac"]))
    return len(letters), stem["diac"].endswith(SHADDA)
