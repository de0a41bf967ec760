"""A demonstrative and the noun that follows it."""

from dataclasses import dataclass

from wazn.builder.pairs.agreement import Agreement, LeftOut, controller
from wazn.builder.pairs.trees import TreeWord
from wazn.builder.pairs.verbs import has_room_for_object
from wazn.lexicon.camel import Camel
from wazn.lexicon.concord import ARTICLE, Concord, demonstrative_forms


@dataclass(frozen=True)
class DemonstrativeAgreement(Agreement):
    kind = "demonstrative"

    @property
    def construction(self) -> str:
        return "demonstrative-noun"

    def objection(self, wrong: Concord) -> LeftOut | None:
        if objection := super().objection(wrong):
            return objection
        if self.forms[wrong].endswith("ولئك") and self.reading.number == "p":
            return LeftOut.ALLOWED  # أولئك الأيام is classical
        return LeftOut.OTHER_READING if self._could_stand_alone(wrong) else None

    def _could_stand_alone(self, wrong: Concord) -> bool:
        """Whether it could be a pronoun, with the noun as another argument of the verb."""
        verb = self.noun.head
        if verb is None or verb.pos != "VERB" or verb.start > self.word.start:
            return False
        if self.noun.dependents("case"):
            return False
        if self.noun.relation == "nsubj":  # تقول ذلك المرأة: "the woman says that"
            return has_room_for_object(self.camel, verb)
        # يمنع هذا الظاهرة: "this prevents the phenomenon"
        agrees = verb.concord is not None and verb.concord.gender == wrong.gender
        return agrees and not verb.dependents("nsubj")


def find_demonstrative(camel: Camel, word: TreeWord) -> DemonstrativeAgreement | LeftOut | None:
    """None if `word` is not a demonstrative just before a noun with the article."""
    noun = word.head
    if word.relation != "det" or noun is None or noun is not word.next or noun.pos != "NOUN":
        return None
    forms = demonstrative_forms(word.written, noun.features["case"])
    if not forms or not noun.letters.startswith(ARTICLE):
        return None
    if isinstance(reading := controller(camel, noun), LeftOut):
        return reading
    if reading.is_person is False:  # things may have feminine plural adjectives, but not هؤلاء
        forms.pop(Concord.FEMININE_PLURAL, None)
    fitting = [c for c, form in forms.items() if form == word.written and c in reading.takes]
    if not fitting:
        return LeftOut.MISMATCH
    return DemonstrativeAgreement(camel, noun, reading, word, fitting[0], forms)
