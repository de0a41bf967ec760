"""A verb's other genders and numbers in the third person, and what objects it can take."""

import re
from dataclasses import dataclass

from wazn.lexicon.camel import Camel
from wazn.lexicon.concord import Concord, as_written, has_proclitic, lemmas, letters_of, plain_alifs
from wazn.lexicon.inflections import Entry
from wazn.lexicon.lookup import fitting_analyses
from wazn.lexicon.remembering import remembered
from wazn.packages.spelling.keys import strip_diacritics

# Verbs that take no object, however their letters are vocalised. Any other is assumed to take one.
_NO_OBJECT = lemmas(
    "تم فاز ارتفع انخفض انتهى انطلق اندلع انعقد انفجر انهار انسحب انضم انتقل انتشر استمر ازداد "
    "تزايد تراجع تصاعد تزامن تعاون تفاقم تدهور تعرض تمكن توصل تحدث تطرق تأثر تطور تحسن تغير "
    "تجلى توقف توجه تحول تأسس تألف تكون اجتمع اشترك اختلف اتفق احتج اعترف اتضح ارتبط افتقر "
    "سعى أشار بدا جرى وجب نشب دار نما سار عاد مضى بقي غاب لجأ ساهم أسهم أدلى رحب صرح نجح فشل "
    "انبغى استقال استقر اختفى تحرك تساءل تمتع عجز"
)
_TWO_OBJECTS = lemmas(
    "أعطى منح وهب سلم أهدى أبلغ بلغ أخبر أعلم علم أفهم أنبأ سأل طالب ناشد وعد حذر أنذر نصح أمر "
    "ذكر أرى درس لقن كلف حمل منع حرم جنب أكسب أفقد ألبس كسا أطعم سقى باع أقرض أعار خول أولى "
    "سمى دعا لقب عين انتخب اختار جعل صير اعتبر عد ظن حسب خال زعم وجد رأى اتخذ ترك أطلع أقنع "
    "شكل صنع حول"
)


@dataclass(frozen=True)
class Tense:
    """What stays as it is when a verb's agreement changes, in the terms of UD."""

    aspect: str
    voice: str
    mood: str


@dataclass(frozen=True)
class Verb:
    """A verb in one aspect, voice and mood."""

    forms: dict[Concord, str]
    """Its spellings, as they stand before its object pronoun if it has one."""
    objects: int
    """The most that it may take."""


@remembered
def read_verb(
    camel: Camel, word: str, suffix: str, lemma: str, concord: Concord, tense: Tense
) -> Verb | None:
    """The forms of `word`, which is in `concord`.

    A form is left out if the verb's possible readings spell it in different ways.
    """
    aspect = {"Perf": "p", "Imp": "i"}.get(tense.aspect, "")
    analyses = [
        a
        for a in _third_person(camel, word + suffix)
        if a["asp"] == aspect and a["gen"] + a["num"] == concord.value
    ]
    voice = "p" if tense.voice == "Pass" else "a"
    analyses = [a for a in analyses if a["vox"] == voice] or analyses
    analyses = [a for a in analyses if letters_of(a["lex"]) == letters_of(lemma)] or analyses
    paradigms = []
    for lex, vox in sorted({(a["lex"], a["vox"]) for a in analyses}):
        paradigm = _paradigm(camel, lex, aspect, vox, tense.mood, suffix)
        standard = paradigm.get(concord, "")
        if plain_alifs(standard) == plain_alifs(word):
            paradigms.append({c: as_written(f, word, standard) for c, f in paradigm.items()})
    if not paradigms:
        return None
    forms = {c: f for c, f in paradigms[0].items() if all(p.get(c) == f for p in paradigms)}
    return Verb(forms, max(_objects(a["lex"]) for a in analyses))


@remembered
def verb_readings(camel: Camel, word: str) -> set[Concord]:
    """Every third person that these letters can be. تقدم is "she offers", and "he advanced"."""
    return {Concord(a["gen"] + a["num"]) for a in _third_person(camel, word)}


def _third_person(camel: Camel, word: str) -> list[Entry]:
    return [
        a
        for a in fitting_analyses(camel, word, {"pos": "VERB"})
        if a["pos"] == "verb" and a["per"] == "3" and a["gen"] + a["num"] in Concord
        if not has_proclitic(a)
    ]


def _objects(lemma: str) -> int:
    letters = letters_of(lemma)
    if letters in _NO_OBJECT:
        return 0
    return 2 if letters in _TWO_OBJECTS else 1


@remembered
def _generated(camel: Camel, lemma: str, voice: str) -> list[tuple[str, str, str]]:
    """(aspect, gender and number, spelling). Generating one form takes as long as all."""
    from camel_tools.morphology.generator import Generator

    forms = Generator(camel.database).generate(lemma, {"pos": "verb", "per": "3", "vox": voice})
    return [(f["asp"], f["gen"] + f["num"], strip_diacritics(f["diac"])) for f in forms]


def _paradigm(
    camel: Camel, lemma: str, aspect: str, voice: str, mood: str, suffix: str
) -> dict[Concord, str]:
    generated, forms = _generated(camel, lemma, voice), {}
    for concord in Concord:
        found = {form for *features, form in generated if features == [aspect, concord.value]}
        if aspect == "i":
            found = _in_mood(found, concord, mood)
        if len(found) == 1:
            form = found.pop()
            forms[concord] = re.sub("ى$", "ا", re.sub("وا$", "و", form)) if suffix else form
    return forms


def _in_mood(spellings: set[str], concord: Concord, mood: str) -> set[str]:
    """The database gives every mood's spelling, and labels few of them."""
    if concord is Concord.FEMININE_PLURAL:
        return spellings
    if concord.number != "s":
        return {form for form in spellings if form.endswith("ن") == (mood == "Ind")}
    # A doubled verb may be written out in the jussive, but usually isn't: لم يتم, not لم يتمم.
    spellings = {form for form in spellings if form[:-1] not in spellings or form[-1] != form[-2]}
    length = (min if mood == "Jus" else max)(map(len, spellings), default=0)
    return {form for form in spellings if len(form) == length}
