"""Which agreement a written noun allows, on any of its likely readings."""

from dataclasses import dataclass

from wazn.lexicon import readings
from wazn.lexicon.camel import Camel
from wazn.lexicon.concord import Concord, has_proclitic, lemmas, letters_of
from wazn.lexicon.inflections import Entry
from wazn.lexicon.lookup import fitting_analyses
from wazn.lexicon.remembering import remembered
from wazn.packages.spelling.keys import strip_diacritics

_RIVAL_SHARE = 0.1
"""Another reading of the same letters counts if it is at least this likely beside the right one."""

# Nouns of both genders, and those whose gender may follow the sex of the person meant.
_EITHER_GENDER = lemmas(
    "طريق سوق حال سبيل روح نفس بلد سكين لسان سلاح سلم درع دلو خمر عنق إصبع كبد قدر فرس أرنب سماء "
    "درب صاع ذراع سن رحم ضلع يمين بئر كأس قوس ريح بطن رأس فلك منون جحيم مستشفى ميناء إنترنت "
    "عضو نائب زوج عجوز عروس ضحية خليفة داعية طاغية علامة رحالة راوية نابغة رهينة"
)
_FEMININE = lemmas("أرض حرب دار نار شمس يد عين أذن قدم ساق كف كتف أم بنت أخت عصا")
# Singular in form and plural in sense, so that agreement may follow either.
_COLLECTIVES = lemmas(
    "ناس قوم أهل نفر رهط بشر عرب عجم روم جن إنس خلق شباب عدو ضيف جند آل "
    "شجر نخل نحل نمل بقر غنم إبل خيل طير حمام سمك دجاج ورق زهر ورد ثمر تمر سحاب غيم موج حجر بيض"
)
# Bodies of people. Their gender is fixed, but what follows them may be plural.
_BODIES = lemmas(
    "شعب جمهور جيش فريق وفد حشد جيل طاقم قوة شرطة سلطة قبيلة عشيرة عائلة أسرة جماعة مجموعة طائفة "
    "فئة جالية أمة أغلبية غالبية أكثرية أقلية قلة نخبة كادر عنصر قيادة شخصية طرف فصيل "
    "ميليشيا عصابة كتيبة فوج ضحية رهينة توأم ذكر"
)


@dataclass(frozen=True)
class NounReading:
    """What the lexicon knows of a noun in a sentence."""

    lemma: str
    gender: str
    """Of the singular. Empty where it is in doubt."""
    number: str
    is_person: bool | None
    """None where the word can name a person or a thing, as عضو can."""
    is_sound_plural: bool
    takes: frozenset[Concord]
    """Every form that a word which follows this noun may have."""
    allows: frozenset[Concord]
    """Those, and the forms for other nouns with its letters: الكتاب is also a plural."""


@remembered
def read_noun(camel: Camel, word: str, lemma: str, number: str, suffix: str) -> NounReading | None:
    """`word` has its article but no other clitic; `suffix` is the pronoun attached to it.

    None if the database doesn't know the word as a noun of this number.
    """
    analyses = [
        analysis
        for analysis in fitting_analyses(camel, word + suffix, {})
        if analysis["pos"] in ("noun", "adj")
        and not has_proclitic(analysis)
        and (analysis.get("enc0", "0") != "0") == bool(suffix)
    ]
    meant = [a for a in analyses if (readings.number(a)[:1] or number) == number]
    meant = [a for a in meant if letters_of(a["lex"]) == letters_of(lemma)] or meant
    if not meant or not number:
        return None
    best = max(meant, key=lambda a: (readings.weight(a), a["pos"] == "noun", a["lex"], a["stem"]))
    meant = [a for a in meant if a["lex"] == best["lex"]]
    takes = {concord for a in meant for concord in _allowed(a, number)}
    allows = set(takes)
    for other in analyses:
        is_likely = readings.weight(other) >= _RIVAL_SHARE * readings.weight(best)
        if is_likely and other["lex"] != best["lex"]:
            allows |= _allowed(other, other["num"])
    persons = {_is_person(a) for a in meant}
    return NounReading(
        lemma=best["lex"],
        gender=_gender(best),
        number=number,
        is_person=persons.pop() if len(persons) == 1 else None,
        is_sound_plural=best["form_num"] == "p",
        takes=frozenset(takes),
        allows=frozenset(allows),
    )


@remembered
def can_name_person(camel: Camel, word: str) -> bool:
    """Whether these letters, with no clitic, are also a noun for a person, or a name."""
    return any(
        a["pos"] == "noun_prop" or (a["pos"] == "noun" and a["rat"] == "r")
        for a in camel.analyzer.analyze(word)
        if not has_proclitic(a) and a.get("enc0", "0") == "0" and a["source"] == "lex"
    )


def _is_person(reading: Entry) -> bool | None:
    if reading["form_gen"] + reading["form_num"] == "mp":  # ون is for people, bar سنون
        return not reading["lex"].endswith("ة")
    return {"r": True, "i": False}.get(reading["rat"])


def _gender(reading: Entry) -> str:
    lemma = letters_of(reading["lex"])
    if reading["num"] == "p":
        if reading["form_num"] == "p":
            return reading["form_gen"]
        return "f" if reading["gen"] == "f" or lemma in _FEMININE else "m"
    if lemma in _EITHER_GENDER:
        return ""
    if reading["form_gen"] == "f" or lemma in _FEMININE:
        return "f"
    return readings.gender(reading)[:1]


def _allowed(reading: Entry, number: str) -> set[Concord]:
    lemma = letters_of(reading["lex"])
    if number not in ("s", "d", "p"):
        return set(Concord)
    if lemma in _COLLECTIVES or letters_of(strip_diacritics(reading["stem"])) == "ناس":
        return {Concord.MASCULINE, Concord.FEMININE, Concord.MASCULINE_PLURAL}
    genders = _gender(reading) or "mf"
    if number != "p":
        allows = {Concord(gender + number) for gender in genders}
    else:
        allows = set()
        is_person = _is_person(reading)
        if is_person is not True:
            allows |= {Concord.FEMININE, Concord.FEMININE_PLURAL}
        if is_person is not False:
            allows |= {Concord(gender + "p") for gender in genders}
            # Only the plural in ون refuses the feminine singular: الرجال كثيرة is good Arabic.
            if reading["form_gen"] + reading["form_num"] != "mp":
                allows.add(Concord.FEMININE)
    if lemma in _BODIES:
        allows.add(Concord.MASCULINE_PLURAL)
    return allows
