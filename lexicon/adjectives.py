"""An adjective's other genders and numbers, as far as the database confirms them."""

import re
from dataclasses import dataclass

from wazn.lexicon.camel import Camel
from wazn.lexicon.concord import Concord, as_written, lemmas, letters_of, plain_alifs
from wazn.lexicon.lookup import fitting_analyses
from wazn.lexicon.remembering import remembered
from wazn.packages.spelling.keys import SHADDA, strip_diacritics

# Each is (nominative, oblique).
ENDINGS = {
    Concord.MASCULINE: ("", ""),
    Concord.FEMININE: ("ة", "ة"),
    Concord.MASCULINE_DUAL: ("ان", "ين"),
    Concord.FEMININE_DUAL: ("تان", "تين"),
    Concord.MASCULINE_PLURAL: ("ون", "ين"),
    Concord.FEMININE_PLURAL: ("ات", "ات"),
}
# The words of the shape afʿal that must agree. Other elatives needn't, as in الدولة الأكبر.
_FEMININE_OF = dict(
    pair.split(":")
    for pair in "أول:أولى آخر:أخرى أيمن:يمنى أيسر:يسرى أوسط:وسطى أحمر:حمراء أخضر:خضراء "  # noqa: SIM905
    "أزرق:زرقاء أصفر:صفراء أبيض:بيضاء أسود:سوداء أسمر:سمراء أشقر:شقراء".split()
)
# These may go without ة, or stay singular.
_INVARIABLE = lemmas(
    "حامل مرضع طالق عاقر عانس حائض ناشز عجوز صبور غيور فخور شكور حنون ودود طموح خجول دؤوب لدود "
    "قتيل جريح أسير سجين ذبيح معطاء مدرار محض بحت خام عدل صرف بكر ضد"
)
_ELATIVE = re.compile(r"أ[^ي]{2,3}|أ.{2}ى|أ.{3}")


@dataclass(frozen=True)
class Adjective:
    """An adjective in one case, with or without its article."""

    forms: dict[Concord, str]
    """Its spellings, without the article."""
    in_other_state: dict[Concord, str]
    """The same, as they would be if the article were added or taken away."""


@remembered
def read_adjective(
    camel: Camel, word: str, concord: Concord, case: str, is_definite: bool
) -> Adjective | None:
    """The forms of `word`, which has no article and is in `concord`. None if any doubt remains."""
    for masculine, feminine in _FEMININE_OF.items():
        forms = {Concord.MASCULINE: masculine, Concord.FEMININE: feminine}
        if plain_alifs(forms.get(concord, "")) == plain_alifs(word):
            forms = _as_written(forms, word, forms[concord])
            return Adjective(forms, forms)
    for lemma in _lemmas(camel, word):
        letters = strip_diacritics(lemma)
        is_nisba = lemma.endswith("ي" + SHADDA)
        is_elative = not is_nisba and _ELATIVE.fullmatch(letters) and "ي" not in letters[2:]
        if is_elative or letters_of(lemma) in _INVARIABLE:
            return None
        forms = {
            other: form
            for other in Concord
            if (form := _spell(lemma, other, case, is_definite))
            and (is_nisba or _is_confirmed(camel, lemma, other))
        }
        is_broken = concord is Concord.MASCULINE_PLURAL and _is_broken_plural(camel, word, lemma)
        if is_broken:
            forms[concord] = word
        has_both_genders = {Concord.MASCULINE, Concord.FEMININE} <= forms.keys()
        if has_both_genders and plain_alifs(forms.get(concord, "")) == plain_alifs(word):
            turned = {other: _spell(lemma, other, case, not is_definite) for other in forms}
            turned = {other: form for other, form in turned.items() if form and not is_broken}
            standard = forms[concord]
            return Adjective(
                _as_written(forms, word, standard), _as_written(turned, word, standard)
            )
    return None


def _as_written(forms: dict[Concord, str], word: str, standard: str) -> dict[Concord, str]:
    return {other: as_written(form, word, standard) for other, form in forms.items()}


def _lemmas(camel: Camel, word: str) -> list[str]:
    """Adjectives first. The database lists many of them as nouns, and lacks newer nisbas."""
    analyses = [a for a in fitting_analyses(camel, word, {}) if a["pos"] in ("adj", "noun")]
    analyses.sort(key=lambda a: (a["pos"] != "adj", a["lex"]))
    found = [a["lex"] for a in analyses if not a["lex"].endswith("ة")]
    if nisba := re.fullmatch("(.{3,}ي)(|ا|ة|ان|ين|تان|تين|ون|ات)", word):
        found.append(nisba[1] + SHADDA)
    return list(dict.fromkeys(found))


def _spell(lemma: str, concord: Concord, case: str, is_definite: bool) -> str:
    """Empty where the spelling depends on a case that is not known."""
    stem = strip_diacritics(lemma)
    nominative, oblique = ENDINGS[concord]
    is_defective = lemma.endswith("ي")  # as عالي, whose ي falls in عالٍ and عالون
    if concord is Concord.MASCULINE and not is_definite:
        if case == "Acc":
            return stem + "ا"
        return "" if not case else stem.removesuffix("ي") if is_defective else stem
    if nominative != oblique and not case:
        return ""
    if is_defective and concord is Concord.MASCULINE_PLURAL:
        stem = stem.removesuffix("ي")
    return stem + (nominative if case == "Nom" else oblique)


def _is_confirmed(camel: Camel, lemma: str, concord: Concord) -> bool:
    form = "ال" + _spell(lemma, concord, "Nom", is_definite=True)
    return any(
        a["lex"] == lemma and a["form_gen"] + a["form_num"] == concord.value
        for a in camel.analyzer.analyze(form)
    )


def _is_broken_plural(camel: Camel, word: str, lemma: str) -> bool:
    return any(
        a["lex"] == lemma and a["num"] == "p" and a["form_num"] == "s"
        for a in camel.analyzer.analyze(word)
    )
