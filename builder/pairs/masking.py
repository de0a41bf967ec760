"""Pairs for `wazn patch`: the noun changes, and the word that agrees with it is masked."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

from wazn.builder.pairs.agreement import QUANTIFIERS, Agreement, LeftOut, noun_reading
from wazn.builder.pairs.spoiling import THINGS, PairRow
from wazn.builder.pairs.trees import TreeWord
from wazn.builder.pairs.verbs import VerbAgreement, is_personal_pronoun
from wazn.lexicon.camel import Camel
from wazn.lexicon.concord import ARTICLE, Concord, lemmas
from wazn.lexicon.noun_forms import NounForm, noun_forms

MASK = "[MASK]"

FRAMES = {
    "demonstrative-noun": (f"تحدث عن {MASK} {{}} أمس.", ("هذا", "هذه", "هؤلاء")),
    "noun-adjective": (f"تحدث عن {{}} {MASK} أمس.", ("الجديد", "الجديدة", "الجدد")),
}
"""For each construction, a prompt and its answers in the order of `_CONCORDS`."""

_CONCORDS = (Concord.MASCULINE, Concord.FEMININE, Concord.MASCULINE_PLURAL)
_NEED_SEVERAL = lemmas("بين ضمن")


def nouns_in_use(words: Iterable[TreeWord]) -> set[str]:
    """How a treebank's nouns are spelt, without their article."""
    return {_stem(word) for word in words if word.pos == "NOUN"}


def masked_pairs(agreement: Agreement, in_use: Container[str]) -> Iterator[PairRow | LeftOut]:
    """The sentence with its noun in the masculine singular, against each of its other forms."""
    noun, word = agreement.noun, agreement.word
    forms = _forms_in_place(agreement, in_use)
    if agreement.concord not in forms or MASK in word.sentence:
        yield LeftOut.NO_OTHER_FORM
        return
    if _is_entangled(agreement):
        yield LeftOut.ENTANGLED
        return
    start, end = word.token_span
    proclitics, pronoun = word.sentence[start : word.start], word.sentence[word.end : end]
    base = forms[Concord.MASCULINE]
    for source in forms.values():
        if source is base or agreement.concord not in (base.concord, source.concord):
            continue
        if objection := _objection(agreement, base, source) or _objection(agreement, source, base):
            yield objection
            continue
        prompts, answers = [], []
        for form in (base, source):
            written = noun.written.removesuffix(_stem(noun)) + form.letters
            edits = [(start, end, MASK), (noun.start, noun.end, written)]
            prompts.append(_edited(word.sentence, edits))
            answers.append(proclitics + agreement.forms[form.concord] + pronoun)
        yield _row(word.id, base, source, prompts, answers) | {
            "context": "sentence",
            "construction": agreement.construction,
            "distance": str(agreement.distance),
        }


def framed_pairs(camel: Camel, noun: TreeWord, in_use: Container[str]) -> Iterator[PairRow]:
    """The noun's forms in each of the `FRAMES`, where nothing else depends on them."""
    reading = noun_reading(camel, noun)
    if reading is None or noun.key in QUANTIFIERS:
        return
    forms = noun_forms(camel, reading, "Gen", in_use)
    if (base := forms.pop(Concord.MASCULINE, None)) is None:
        return
    for source in forms.values():
        for construction, (frame, words) in FRAMES.items():
            prompts = [frame.format(ARTICLE + form.letters) for form in (base, source)]
            answers = [words[_CONCORDS.index(form.concord)] for form in (base, source)]
            row = _row(f"{noun.id}:{construction}", base, source, prompts, answers)
            yield row | {"context": "frame", "construction": construction, "distance": "1"}


def _stem(noun: TreeWord) -> str:
    return noun.letters.removeprefix(ARTICLE)


def _forms_in_place(agreement: Agreement, in_use: Container[str]) -> dict[Concord, NounForm]:
    """The forms that can stand where the noun does. The noun itself is one of them."""
    noun, reading = agreement.noun, agreement.reading
    # Without the article, a noun's spelling depends on its case and on what follows it.
    has_article = noun.letters.startswith(ARTICLE)
    is_construct = noun.features["definite"] == "Cons" or any(
        child is noun.next and not child.dependents("case") for child in noun.dependents("nmod")
    )
    is_plain = has_article or is_construct or noun.features["case"] in ("Nom", "Gen")
    if noun.suffix or not is_plain or not noun.written.endswith(_stem(noun)):
        return {}
    forms = noun_forms(agreement.camel, reading, noun.features["case"], in_use)
    if not has_article:
        forms = {c: form for c, form in forms.items() if not form.letters.endswith(("ون", "ين"))}
    own = forms.get(agreement.concord)
    if own is None or own.reading.number != reading.number or Concord.MASCULINE not in forms:
        return {}
    return forms | {own.concord: replace(own, letters=_stem(noun))}


def _objection(agreement: Agreement, noun: NounForm, other: NounForm) -> LeftOut | None:
    """Why, beside `noun`, the answer for `other` would not be surely wrong."""
    is_verb_first = isinstance(agreement, VerbAgreement) and agreement.is_first
    if is_verb_first and "p" in (noun.reading.number, other.reading.number):
        return LeftOut.ALLOWED
    changed = replace(agreement, reading=noun.reading, concord=noun.concord)
    return changed.objection(other.concord)


def _is_entangled(agreement: Agreement) -> bool:
    """Whether another word would have to change with the noun."""
    noun, word = agreement.noun, agreement.word
    if any(child is not word and _agrees_with(child, noun) for child in noun.children):
        return True
    if noun.relation not in ("nsubj", "obj", "obl", "nmod"):  # a predicate, or one of a pair
        return True
    governors = [other for other in (noun.head, noun.previous) if other is not None]
    if any(other.key in QUANTIFIERS | _NEED_SEVERAL for other in governors):
        return True
    if noun.relation == "nsubj" and noun.head is not None:
        sharing = noun.head.dependents("aux", "cop", "xcomp")
        if noun.head is not word or sharing:
            return True
    return any(_may_refer(later, agreement) for later in noun.after() if later is not word)


def _agrees_with(word: TreeWord, noun: TreeWord) -> bool:
    """Whether a dependent may show the noun's gender or number, as the name in الوزير كريم does."""
    if word.relation == "nmod":
        is_bare_name = word.pos in ("PROPN", "X") and not word.dependents("case")
        return is_bare_name and noun.letters.startswith(ARTICLE)
    return word.relation not in ("case", "punct", "cc", "advmod")


def _may_refer(word: TreeWord, agreement: Agreement) -> bool:
    """A pronoun, or a verb with no subject, that has the noun's gender and number."""
    if word.concord not in (None, *agreement.reading.allows):
        return False
    clause = word.head if word.relation in ("aux", "cop") else word
    if word.pos in ("VERB", "AUX") and word.features["person"] == "3" and clause is not None:
        return not clause.dependents("nsubj", "csubj")
    return is_personal_pronoun(word)


def _edited(sentence: str, edits: list[tuple[int, int, str]]) -> str:
    for start, end, text in sorted(edits, reverse=True):
        sentence = sentence[:start] + text + sentence[end:]
    return sentence


def _row(
    name: str, base: NounForm, source: NounForm, prompts: list[str], answers: list[str]
) -> PairRow:
    is_plural = source.reading.number == "p"
    feature = "number" if is_plural else "gender"
    plural = "suffixed" if source.reading.is_sound_plural else "broken"
    return {
        "id": f"{name}:{feature}",
        "base": prompts[0],
        "source": prompts[1],
        "base_answer": answers[0],
        "source_answer": answers[1],
        "condition": feature if source.reading.is_person else THINGS,
        "group": base.letters,
        "feature": feature,
        "base_noun": base.letters,
        "source_noun": source.letters,
        "plural": plural if is_plural else "",
    }
