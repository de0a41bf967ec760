"""Pairs for `wazn score`: a treebank's sentence, and the same with one word inflected wrongly."""

from collections.abc import Iterator

from wazn.builder.pairs.adjectives import AdjectiveAgreement
from wazn.builder.pairs.agreement import Agreement, LeftOut
from wazn.builder.pairs.trees import TreeWord
from wazn.builder.pairs.verbs import VerbAgreement
from wazn.lexicon.concord import Concord

PairRow = dict[str, str]

THINGS = "plural of things"
GENDERS = {"m": "masculine", "f": "feminine"}
NUMBERS = {"s": "singular", "d": "dual", "p": "plural"}


def spoilt_pairs(agreement: Agreement) -> Iterator[PairRow | LeftOut]:
    """One result for each change that is tried."""
    for feature, wrong in _changes(agreement):
        if objection := agreement.objection(wrong):
            yield objection
            continue
        names = GENDERS if feature == "gender" else NUMBERS
        direction = [names[getattr(concord, feature)] for concord in (agreement.concord, wrong)]
        bad = _with_case_sign(agreement.forms[wrong], wrong, agreement.word)
        yield _row(agreement, bad, feature, direction, agreement.attractors(wrong))
    if isinstance(agreement, AdjectiveAgreement):
        changed = agreement.with_other_definiteness()
        if isinstance(changed, LeftOut):
            yield changed
        else:
            states = ["definite", "indefinite"]
            direction = states if agreement.is_definite else states[::-1]
            yield _row(agreement, changed, "definiteness", direction, [])


def is_plural_of_things(agreement: Agreement) -> bool:
    reading = agreement.reading
    is_deflected = reading.number == "p" and agreement.concord is Concord.FEMININE
    return is_deflected and reading.is_person is False


def _changes(agreement: Agreement) -> list[tuple[str, Concord]]:
    """Each changes one feature. A plural form is tried only where a learner might use it."""
    concord, reading = agreement.concord, agreement.reading
    changes = [("gender", concord.with_other_gender())]
    if isinstance(agreement, VerbAgreement) and agreement.is_first:
        if reading.number == "d" or (reading.number == "p" and reading.is_person):
            changes.append(("number", Concord((reading.gender or concord.gender) + reading.number)))
    elif is_plural_of_things(agreement):
        changes.append(("number", Concord.MASCULINE_PLURAL))
    elif concord.number != reading.number:
        return []
    elif concord.number != "s":
        changes.append(("number", concord.with_number("s")))
    else:
        changes.append(("number", concord.with_number("d")))
        if reading.is_person:
            changes.append(("number", concord.with_number("p")))
    return changes


def _with_case_sign(form: str, concord: Concord, word: TreeWord) -> str:
    """Keep the writer's habit of marking the case, so that the sign itself gives nothing away."""
    sign = next((char for char in word.written if "\u064b" <= char <= "\u0650"), "")
    can_take_sign = concord.number == "s" and not form.endswith(("ى", "اء"))
    return form + sign if word.pos == "ADJ" and can_take_sign else form


def _row(
    agreement: Agreement, bad: str, feature: str, direction: list[str], attractors: list[TreeWord]
) -> PairRow:
    word, noun = agreement.word, agreement.noun
    condition = f"{agreement.kind} {feature}"
    if is_plural_of_things(agreement) and feature != "definiteness":
        condition = THINGS
    return {
        "id": f"{word.id}:{direction[1]}",
        "good": word.sentence,
        "bad": word.sentence[: word.start] + bad + word.sentence[word.end :],
        "word_index": str(word.word_index),
        "condition": condition,
        "group": word.sentence_id,
        "construction": agreement.construction,
        "feature": feature,
        "direction": " to ".join(direction),
        "good_form": word.written,
        "bad_form": bad,
        "noun": noun.written,
        "distance": str(agreement.distance),
        "attractors": str(len(attractors)),
        "attractor": attractors[-1].written if attractors else "",
    }
