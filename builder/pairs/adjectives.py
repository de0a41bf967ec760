"""A noun and its attributive adjective."""

from dataclasses import dataclass

from wazn.builder.pairs.agreement import (
    NOMINALS,
    QUANTIFIERS,
    Agreement,
    LeftOut,
    any_allows,
    controller,
    is_plainly_written,
)
from wazn.builder.pairs.trees import TreeWord
from wazn.builder.pairs.verbs import has_room_for_object
from wazn.lexicon.adjectives import Adjective, read_adjective
from wazn.lexicon.camel import Camel
from wazn.lexicon.concord import ARTICLE, Concord, lemmas
from wazn.lexicon.nouns import can_name_person


@dataclass(frozen=True)
class AdjectiveAgreement(Agreement):
    kind = "adjective"

    adjective: Adjective

    @property
    def construction(self) -> str:
        return "noun-adjective"

    @property
    def is_definite(self) -> bool:
        return self.word.letters.startswith(ARTICLE)

    def objection(self, wrong: Concord) -> LeftOut | None:
        if objection := super().objection(wrong):
            return objection
        # الأمم الأول and أنواع آخر may be read as the plurals أُوَل and أُخَر.
        is_plural_too = self.word.key in lemmas("أول أولى آخر أخرى") and wrong is Concord.MASCULINE
        if is_plural_too and self.reading.number == "p":
            return LeftOut.SPELT_ALIKE
        # الوزراء المصري والسوري واللبناني: each adjective may describe one of several.
        if self.word.dependents("conj") and self.reading.number != "s":
            return LeftOut.OTHER_READING
        if any_allows(self.camel, self._rivals(self.is_definite), wrong):
            return LeftOut.OTHER_NOUN
        if self._could_be_noun(self.forms[wrong]):
            return LeftOut.OTHER_READING
        # حقق نتيجة سياسياً: an indefinite accusative may be an adverb, or describe the subject.
        is_accusative = _case(self.word, self.noun) == "Acc"
        if is_accusative and not self.is_definite and wrong.gender == "m":
            return LeftOut.OTHER_READING
        return None

    def with_other_definiteness(self) -> str | LeftOut:
        """The adjective with its article added or taken away, if that can only be a mistake."""
        following = self.word.next
        if following is not None and following.pos in (*NOMINALS, "ADJ"):
            return LeftOut.OTHER_READING  # the two words could form an idafa
        before = self.word.previous
        if before is not None and (before.key == "غير" or before.pos == "PUNCT"):
            return LeftOut.OTHER_READING  # as in المستثمرون (محليون)
        if any_allows(self.camel, self._rivals(not self.is_definite), self.concord):
            return LeftOut.OTHER_NOUN
        if self._could_be_predicate() if self.is_definite else not self._noun_is_closed():
            return LeftOut.OTHER_READING
        if (form := self.adjective.in_other_state.get(self.concord)) is None:
            return LeftOut.UNKNOWN
        return form if self.is_definite else ARTICLE + form

    def _could_be_noun(self, form: str) -> bool:
        """Whether the changed adjective could stand for a noun, with a role of its own."""
        if not self.is_definite:  # وكالة استشاري is "a consultant's agency"
            return not self._noun_is_closed() and can_name_person(self.camel, form)
        verb = self.noun.head  # تمول النفقات الجديد is "the spending funds what is new"
        if self.noun.relation != "nsubj" or verb is None or verb.pos != "VERB":
            return False
        return verb.start < self.noun.start and has_room_for_object(self.camel, verb)

    def _could_be_predicate(self) -> bool:
        """Whether it could be read, without its article, as a predicate or a circumstance."""
        phrase = self.noun
        for ancestor in self.noun.ancestors():
            if phrase.relation != "nmod":
                break
            phrase = ancestor
        is_in_clause = phrase.relation in ("nsubj", "obj", "iobj", "obl") and phrase.head
        if not is_in_clause or phrase.head is None:
            return True  # a headline, perhaps
        if phrase.relation == "nsubj" and phrase.start < phrase.head.start:
            return True
        # Some treebanks attach a subject's prepositional phrase to the predicate.
        if any(s.start < phrase.start < phrase.head.start for s in phrase.head.dependents("nsubj")):
            return True
        # A circumstance (ḥāl) is accusative, as in أرسل الرسائل إلكترونية, and few forms show it.
        case = _case(self.word, self.noun)
        if self.concord is Concord.MASCULINE:
            return case not in ("Nom", "Gen")
        return not (case == "Nom" and self.word.letters.endswith(("ون", "ان")))

    def _noun_is_closed(self) -> bool:
        """Whether the noun can't start an idafa. كتاب الجديد is "the new one's book"."""
        noun = self.noun
        has_tanwin = noun.written.endswith(("\u064b", "\u064c", "\u064d", "\u064bا"))
        has_alif = noun.letters.endswith("ا") and not noun.key.endswith(("ا", "ي"))
        has_nun = self.reading.number != "s" and noun.letters.endswith(("ون", "ين", "ان"))
        has_nun = has_nun and (self.reading.number == "d" or self.reading.is_sound_plural)
        has_adjective = any(word.start < self.word.start for word in noun.dependents("amod"))
        return has_tanwin or has_alif or has_nun or has_adjective

    def _rivals(self, is_definite: bool) -> list[TreeWord]:
        """The other nouns that an adjective in this place could describe."""
        rivals = self.noun.between(self.word)
        word = self.noun
        for ancestor in self.noun.ancestors():
            if word.relation not in ("nmod", "appos", "flat", "conj", "det", "amod"):
                break
            rivals.append(word := ancestor)
        for earlier in self.noun.before():  # an idafa, however it is annotated
            if earlier.pos not in NOMINALS:
                break
            rivals.append(earlier)
        return [
            rival
            for rival in rivals
            if (rival.pos in NOMINALS or rival.key in QUANTIFIERS)
            and rival.start < self.word.start
            and is_definite in _definiteness(rival)
        ]


def find_adjective(camel: Camel, word: TreeWord) -> AdjectiveAgreement | LeftOut | None:
    """None if `word` is not the adjective of a noun."""
    noun = word.head
    if word.pos != "ADJ" or word.relation != "amod" or noun is None or noun.pos != "NOUN":
        return None
    if isinstance(reading := controller(camel, noun), LeftOut):
        return reading
    conjuncts = [other for other in noun.dependents("conj") if other.start < word.start]
    is_compound_ordinal = word.next is not None and word.next.key in ("عشر", "عشرة")
    if conjuncts or noun.relation == "conj" or is_compound_ordinal:
        return LeftOut.COUNTED
    is_definite, concord = word.letters.startswith(ARTICLE), word.concord
    # With a subject of its own (الرجل الكريمة أمه), an adjective agrees with that.
    if word.start < noun.start or word.dependents("nsubj") or concord not in reading.takes:
        return LeftOut.MISMATCH
    if is_definite not in _definiteness(noun) or _is_governed(word, noun):
        return LeftOut.MISMATCH
    if concord is None or word.has_prefix or word.suffix or not is_plainly_written(word):
        return LeftOut.UNKNOWN
    stem = word.letters.removeprefix(ARTICLE)
    adjective = read_adjective(camel, stem, concord, _case(word, noun), is_definite)
    if adjective is None:
        return LeftOut.UNKNOWN
    article = ARTICLE if is_definite else ""
    forms = {other: article + form for other, form in adjective.forms.items()}
    return AdjectiveAgreement(camel, noun, reading, word, concord, forms, adjective)


def _is_governed(adjective: TreeWord, noun: TreeWord) -> bool:
    """After a preposition, or at the end of an idafa, it stands for a noun: إلى جانب العسكري."""
    before = adjective.previous
    if before is None or before is noun:
        return False
    is_definite = adjective.letters.startswith(ARTICLE)
    if before.pos == "NOUN":
        return is_definite and True not in _definiteness(before)
    return before.pos in ("ADP", "ADV")


def _case(adjective: TreeWord, noun: TreeWord) -> str:
    """Empty where the two are annotated with different cases."""
    cases = {adjective.features["case"], noun.features["case"]} - {""}
    return cases.pop() if len(cases) == 1 else ""


def _definiteness(noun: TreeWord) -> set[bool]:
    """What a noun may be. The first noun of an idafa is as definite as the last."""
    if noun.pos != "NOUN":
        return {True} if noun.pos == "PROPN" else {True, False}
    if noun.letters.startswith(ARTICLE) or noun.suffix:
        return {True}
    following = noun.next
    if following is not None and following.pos == "PUNCT" and following.next in noun.children:
        return {True, False}  # as in شركة "أوبر"
    if following is None or following.has_prefix or following.pos not in (*NOMINALS, "DET", "PRON"):
        return {False}
    return _definiteness(following)
