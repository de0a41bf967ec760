"""The forms that an agreeing word can take, and the demonstratives, which are a closed class."""

import re
from enum import Enum

from wazn.lexicon.camel import Camel
from wazn.lexicon.errors import LexiconError
from wazn.lexicon.inflections import Entry
from wazn.packages.spelling.keys import lemma_key

ARTICLE = "ال"


class Concord(Enum):
    """A gender and a number, in CAMeL's letters."""

    MASCULINE = "ms"
    FEMININE = "fs"
    MASCULINE_DUAL = "md"
    FEMININE_DUAL = "fd"
    MASCULINE_PLURAL = "mp"
    FEMININE_PLURAL = "fp"

    @property
    def gender(self) -> str:
        return self.value[0]

    @property
    def number(self) -> str:
        return self.value[1]

    def with_number(self, number: str) -> Concord:
        return Concord(self.gender + number)

    def with_other_gender(self) -> Concord:
        return Concord(("f" if self.gender == "m" else "m") + self.number)


# Each form is (nominative, oblique). The far duals, ذانك and تانك, are out of use.
_NEAR = {
    Concord.MASCULINE: ("هذا", "هذا"),
    Concord.FEMININE: ("هذه", "هذه"),
    Concord.MASCULINE_DUAL: ("هذان", "هذين"),
    Concord.FEMININE_DUAL: ("هاتان", "هاتين"),
    Concord.MASCULINE_PLURAL: ("هؤلاء", "هؤلاء"),
    Concord.FEMININE_PLURAL: ("هؤلاء", "هؤلاء"),
}
_FAR = {
    Concord.MASCULINE: ("ذلك", "ذلك"),
    Concord.FEMININE: ("تلك", "تلك"),
    Concord.MASCULINE_PLURAL: ("أولئك", "أولئك"),
    Concord.FEMININE_PLURAL: ("أولئك", "أولئك"),
}


def demonstrative_forms(word: str, case: str) -> dict[Concord, str]:
    """Every form of the demonstrative `word` in this case. Empty for any other word."""
    for series in (_NEAR, _FAR):
        for nominative, oblique in series.values():
            if plain_alifs(word) not in map(plain_alifs, (nominative, oblique)):
                continue
            if nominative != oblique:
                case = "Nom" if word == nominative else "Gen"
            return {
                concord: as_written(forms[0] if case == "Nom" else forms[1], word, oblique)
                for concord, forms in series.items()
                if case or concord.number != "d"
            }
    return {}


def check_features(camel: Camel) -> None:
    """Refuse a database that can't say which agreement a noun takes."""
    needed = ("gen", "num", "form_gen", "form_num", "rat")
    if lacking := [name for name in needed if name not in camel.database.defines]:
        raise LexiconError(
            f"The lexicon {camel.name} lacks features that agreement needs: {', '.join(lacking)}."
        )


def has_proclitic(analysis: Entry) -> bool:
    """Whether an analysis takes the word's first letter for a conjunction or a preposition."""
    return any(analysis.get(clitic, "0") not in ("0", "na") for clitic in ("prc1", "prc2", "prc3"))


def plain_alifs(word: str) -> str:
    return re.sub("[أإآ]", "ا", word)


def as_written(form: str, written: str, standard: str) -> str:
    """`form` without its hamzas, if the writer left them off `standard`.

    Otherwise the two words of a pair would differ in their spelling as well as their grammar.
    """
    lacks_hamza = written != standard and written == plain_alifs(standard)
    return plain_alifs(form) if lacks_hamza else form


def letters_of(lemma: str) -> str:
    """A lemma as word lists are matched: no vowel signs, shadda or seats of hamza."""
    return re.sub(r"\W", "", lemma_key(lemma))


def lemmas(text: str) -> frozenset[str]:
    """The words of a list, to be matched with `letters_of`."""
    return frozenset(map(letters_of, text.split()))
