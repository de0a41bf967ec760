"""A verb and its subject, in either order."""

from dataclasses import dataclass

from wazn.builder.pairs.agreement import Agreement, LeftOut, controller, is_plainly_written
from wazn.builder.pairs.trees import TreeWord
from wazn.lexicon.camel import Camel
from wazn.lexicon.concord import ARTICLE, Concord, demonstrative_forms, lemmas
from wazn.lexicon.nouns import NounReading
from wazn.lexicon.verbs import Tense, Verb, read_verb, verb_readings

_BEFORE_JUSSIVE = lemmas("لم")
_BEFORE_SUBJUNCTIVE = lemmas("أن لن كي لكي ل حتى ألا كيلا لئلا")


@dataclass(frozen=True)
class VerbAgreement(Agreement):
    kind = "verb"

    @property
    def is_first(self) -> bool:
        return self.word.start < self.noun.start

    @property
    def construction(self) -> str:
        return "verb-subject" if self.is_first else "subject-verb"

    def objection(self, wrong: Concord) -> LeftOut | None:
        if wrong not in self.forms:
            return LeftOut.UNKNOWN
        allowed = allowed_verbs(self.reading, self.noun, self.word)
        if wrong in allowed:
            return LeftOut.ALLOWED
        if verb_readings(self.camel, self.forms[wrong] + self.word.suffix) & allowed:
            return LeftOut.SPELT_ALIKE
        could_be_right = self._could_be_object() if self.is_first else self._could_be_topic()
        return LeftOut.OTHER_READING if could_be_right else None

    def _could_be_object(self) -> bool:
        """وصلت الرئيس is "she reached the president", since a subject may go unsaid."""
        is_nominative = self.reading.number != "s" and self.noun.letters.endswith(("ون", "ان"))
        has_ending = self.reading.number == "d" or self.reading.is_sound_plural
        if (is_nominative and has_ending) or self.noun.written.endswith("\u064c"):
            return False
        # أخبرت شاهد عيان الشرطة: a bare subject and the object after it can be one idafa.
        objects = self.word.dependents("obj")
        befores = [word.previous for word in objects if word.start > self.noun.start]
        if any(word is not None and _could_start_idafa(word) for word in befores):
            return True
        return has_room_for_object(self.camel, self.word)

    def _could_be_topic(self) -> bool:
        """الرجل رأيته is "the man, I saw him": a later pronoun frees the verb from the noun."""
        clause = self.noun.head or self.word
        apart = clause.dependents("conj", "parataxis")
        pronouns = [
            word
            for word in self.word.after()
            if is_personal_pronoun(word)
            and word.concord in (None, *self.reading.allows)
            and clause in word.ancestors()
            and not any(other in apart for other in (word, *word.ancestors()))
        ]
        # With an object that could pass for the subject, the pronoun may be anywhere in the clause.
        if any(not word.letters.endswith("ا") for word in clause.dependents("obj")):
            return bool(pronouns)
        near = (clause, *clause.dependents("obj"))
        return any(word.head in near for word in pronouns)


def _could_start_idafa(word: TreeWord) -> bool:
    return word.pos in ("NOUN", "ADJ") and not word.letters.startswith(ARTICLE)


def allowed_verbs(reading: NounReading, subject: TreeWord, verb: TreeWord) -> set[Concord]:
    """A verb before its subject is singular, and for many subjects may be of either gender."""
    if subject.start < verb.start:
        return set(reading.allows)
    either = {Concord.MASCULINE, Concord.FEMININE}
    genders = {concord.gender for concord in reading.allows}
    if genders == {"m"}:
        return {Concord.MASCULINE}
    # Only a woman, named straight after the verb, requires the feminine.
    is_woman = genders == {"f"} and reading.is_person and reading.number != "p"
    return {Concord.FEMININE} if is_woman and verb.next is subject else either


def is_personal_pronoun(word: TreeWord) -> bool:
    return word.pos == "PRON" and word.features["person"] == "3"


def has_room_for_object(camel: Camel, word: TreeWord) -> bool:
    """Unvocalised, a passive can be read as an active verb that lacks its object."""
    verb = _read(camel, word)
    if verb is None:
        return True
    if word.relation in ("aux", "cop"):
        return False  # its predicate is there
    objects = word.dependents("obj", "iobj", "ccomp", "xcomp")
    # In PADT, a phrase with a preposition may be an object.
    direct = [other for other in objects if other.pos == "VERB" or not other.dependents("case")]
    is_quoted = word.key == "قال" and word.dependents("parataxis")
    return len(direct) + bool(is_quoted) < verb.objects


def find_verb(camel: Camel, word: TreeWord) -> VerbAgreement | LeftOut | None:
    """None if `word` is not a verb whose subject is a common noun."""
    clause = word.head if word.relation in ("aux", "cop") else word
    if word.pos not in ("VERB", "AUX") or clause is None or word.features["person"] != "3":
        return None
    subjects = clause.dependents("nsubj")
    if len(subjects) != 1 or (noun := subjects[0]).pos != "NOUN":
        return None
    if noun.dependents("conj", "det") and not _has_only_demonstrative(noun):
        return LeftOut.COUNTED
    if isinstance(reading := controller(camel, noun), LeftOut):
        return reading
    concord = word.concord
    if concord not in allowed_verbs(reading, noun, word) or noun.dependents("case"):
        return LeftOut.MISMATCH
    verb = _read(camel, word)
    if concord is None or verb is None or not is_plainly_written(word):
        return LeftOut.UNKNOWN
    return VerbAgreement(camel, noun, reading, word, concord, verb.forms)


def _has_only_demonstrative(noun: TreeWord) -> bool:
    determiners = noun.dependents("det")
    return not noun.dependents("conj") and all(map(is_demonstrative, determiners))


def is_demonstrative(word: TreeWord) -> bool:
    return bool(demonstrative_forms(word.written, "Gen"))


def _read(camel: Camel, word: TreeWord) -> Verb | None:
    if word.concord is None:
        return None
    tense = Tense(word.features["aspect"], word.features["voice"], _mood(word))
    return read_verb(camel, word.letters, word.suffix, word.lemma, word.concord, tense)


def _mood(verb: TreeWord) -> str:
    """The particle before a verb is a surer guide than the annotation."""
    particle = verb.previous.key if verb.previous is not None else ""
    if particle in _BEFORE_JUSSIVE:
        return "Jus"
    return "Sub" if particle in _BEFORE_SUBJUNCTIVE else verb.features["mood"] or "Ind"
