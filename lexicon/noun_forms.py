"""The feminine and the plural of a masculine noun, where their spelling leaves no doubt."""

from collections.abc import Container
from dataclasses import dataclass

from wazn.lexicon.camel import Camel
from wazn.lexicon.concord import ARTICLE, Concord
from wazn.lexicon.inflections import has_listed_plural
from wazn.lexicon.nouns import NounReading, read_noun
from wazn.lexicon.readings import common_readings, frequency
from wazn.packages.spelling.keys import strip_diacritics

_FREQUENT = 1e-5
"""The share of running words that a lemma needs for the database's plural of it to be trusted."""
_BEFORE_PRONOUN = ("Nh", "Nhy", "Nuh", "Nih")
"""The database's categories for stems such as رؤسائ, which never stand alone."""


@dataclass(frozen=True)
class NounForm:
    """A noun without its article."""

    letters: str
    reading: NounReading
    concord: Concord
    """The usual form of a word that follows it and agrees with it."""


def noun_forms(
    camel: Camel, noun: NounReading, case: str, in_use: Container[str]
) -> dict[Concord, NounForm]:
    """The forms of the noun's lemma, by the agreement that each takes.

    Empty unless the singular is masculine. Only a person has a feminine. The database lists rare
    plurals beside the usual ones, so of several only one that is `in_use` is given.
    """
    if noun.is_person is None or noun.lemma.endswith(("ي", "ى", "ا")):
        return {}
    singular = strip_diacritics(noun.lemma)
    guesses = [(singular, "s", Concord.MASCULINE)]
    if noun.is_person:
        guesses.append((singular + "ة", "s", Concord.FEMININE))
    plurals = _plurals(camel, noun, case)
    if len(plurals) > 1 or not _is_frequent(camel, noun.lemma):
        plurals = [letters for letters in plurals if letters in in_use]
    with_plural = Concord.MASCULINE_PLURAL if noun.is_person else Concord.FEMININE
    guesses += [(letters, "p", with_plural) for letters in plurals]
    forms: dict[Concord, NounForm] = {}
    for letters, number, concord in guesses:
        reading = read_noun(camel, ARTICLE + letters, noun.lemma, number, "")
        if reading is None or reading.is_person != noun.is_person:
            continue
        if _takes_only(reading, concord) and _is_usual_reading(camel, letters, noun.lemma):
            forms.setdefault(concord, NounForm(letters, reading, concord))
    return forms if Concord.MASCULINE in forms else {}


def _plurals(camel: Camel, noun: NounReading, case: str) -> list[str]:
    singular = strip_diacritics(noun.lemma)
    stems = [
        stem
        for stem in camel.database.lemma_hash.get(noun.lemma, ())
        if stem["pos"] == "noun" and stem.get("rat") == ("r" if noun.is_person else "i")
    ]
    plurals = []
    for stem in stems:
        category, letters = stem["stemcat"], strip_diacritics(stem["diac"])
        if stem.get("num") == "p" and category not in _BEFORE_PRONOUN:
            plurals.append(letters + "ة" if category.startswith("Nap") else letters)
        elif noun.is_person and case and category.startswith("Nall"):
            plurals.append(singular + ("ون" if case == "Nom" else "ين"))
        elif not noun.is_person and "At" in category:
            plurals.append(singular + "ات")
    # The database lets nearly any verbal noun take ات.
    if plurals == [singular + "ات"] and not has_listed_plural(stems):
        return []
    return list(dict.fromkeys(plurals))


def _is_frequent(camel: Camel, lemma: str) -> bool:
    return any(frequency(stem) >= _FREQUENT for stem in camel.database.lemma_hash.get(lemma, ()))


def _is_usual_reading(camel: Camel, letters: str, lemma: str) -> bool:
    """المدرسة is "the school" before it is "the teacher"."""
    analyses = camel.analyzer.analyze(ARTICLE + letters)
    return any(analysis["lex"] == lemma for analysis in common_readings(analyses))


def _takes_only(reading: NounReading, concord: Concord) -> bool:
    """Whether no likely reading of the letters takes the agreement of the noun's other forms."""
    if reading.number == "s":
        return reading.allows == {concord}
    return concord in reading.allows and Concord.MASCULINE not in reading.allows
