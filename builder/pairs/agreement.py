"""A word that agrees with a noun, and what must hold before another form of it counts as wrong."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

from wazn.builder.pairs.trees import TreeWord
from wazn.lexicon.camel import Camel
from wazn.lexicon.concord import Concord, lemmas
from wazn.lexicon.nouns import NounReading, read_noun

# What agrees with one of these may follow the noun after it: معظم الدول وافق or وافقت.
QUANTIFIERS = lemmas(
    "كل بعض معظم أغلب أكثر جميع كافة سائر عامة غالبية أغلبية أكثرية بقية باقي كثير قليل عديد مزيد "
    "عدد عدة مجموعة جزء قسم نصف ثلث ربع خمس عشر نسبة أحد إحدى أي كلا كلتا غير مثل نفس ذات سوى "
    "شبه نحو حوالي ألف مليون مليار بليون مئة مائة عشرة بضع بضعة أول آخر مختلف شتى"
)
NOMINALS = ("NOUN", "PROPN", "X", "NUM")


class LeftOut(StrEnum):
    """Why there is no pair."""

    UNKNOWN = "the lexicon is unsure of a word"
    MISMATCH = "the words as annotated don't agree"
    COUNTED = "a numeral, a quantifier or coordination decides the agreement"
    ALLOWED = "the noun allows both forms"
    OTHER_NOUN = "the changed word could go with another noun"
    OTHER_READING = "the changed sentence has another reading"
    SPELT_ALIKE = "the changed word is spelt like a right one"
    NO_OTHER_FORM = "the noun has no sure counterpart that takes another agreement"
    ENTANGLED = "another word depends on the noun's gender or number"
    FORMULA = "a spreadsheet would run the sentence as a formula"
    REPEATED = "the pair is there already"
    SURPLUS = "the opposite direction has fewer"


@dataclass(frozen=True)
class Agreement:
    """A word that agrees with a noun. Each construction adds its own objections."""

    kind: ClassVar[str]

    camel: Camel
    noun: TreeWord
    reading: NounReading
    word: TreeWord
    concord: Concord
    forms: dict[Concord, str]
    """The word's spellings, without vowel signs."""

    @property
    def construction(self) -> str:
        raise NotImplementedError

    @property
    def distance(self) -> int:
        """In words between spaces: 1 for neighbours."""
        return abs(self.word.word_index - self.noun.word_index)

    def objection(self, wrong: Concord) -> LeftOut | None:
        """Why the word in the form `wrong` would not surely make the sentence ungrammatical."""
        if wrong not in self.forms:
            return LeftOut.UNKNOWN
        if wrong in self.reading.allows:
            return LeftOut.ALLOWED
        if any(self.forms[wrong] == self.forms.get(right) for right in self.reading.allows):
            return LeftOut.SPELT_ALIKE
        return None

    def attractors(self, wrong: Concord) -> list[TreeWord]:
        """The nouns between the two words with which the wrong form would agree."""
        return [
            word
            for word in self.noun.between(self.word)
            if word.pos in ("NOUN", "PROPN") and _usual_concord(self.camel, word) is wrong
        ]


def noun_reading(camel: Camel, noun: TreeWord) -> NounReading | None:
    if noun.pos != "NOUN":
        return None
    return read_noun(camel, noun.letters, noun.lemma, noun.number, noun.suffix)


def controller(camel: Camel, noun: TreeWord) -> NounReading | LeftOut:
    """The reading of a noun that alone decides the form of what agrees with it."""
    if is_counted(noun) or noun.key in QUANTIFIERS:
        return LeftOut.COUNTED
    return noun_reading(camel, noun) or LeftOut.UNKNOWN


def is_counted(noun: TreeWord) -> bool:
    """After عشرون the noun is singular, and its adjective or verb may be plural."""
    neighbours = (noun.previous, noun.head if noun.relation == "nmod" else None)
    return any(word is not None and word.pos == "NUM" for word in neighbours) or any(
        child.start < noun.start for child in noun.dependents("nummod")
    )


def any_allows(camel: Camel, nouns: Iterable[TreeWord], concord: Concord) -> bool:
    """A name, or a word that the lexicon doesn't know, is taken to allow anything singular."""
    for noun in nouns:
        reading = noun_reading(camel, noun)
        if concord in reading.allows if reading else noun.number in ("", concord.number):
            return True
    return False


def _usual_concord(camel: Camel, noun: TreeWord) -> Concord | None:
    reading = noun_reading(camel, noun)
    if reading is None:
        return noun.concord if noun.number == "s" else None
    if reading.number == "p" and reading.is_person is False:
        return Concord.FEMININE
    return Concord(reading.gender + reading.number) if reading.gender else None


def is_plainly_written(word: TreeWord) -> bool:
    """Only letters, but for a case ending. Other vowel signs would have to be inflected too."""
    return bool(re.fullmatch("[ء-غف-ي]+(\u064bا|[\u064b-\u0650])?", word.written))
