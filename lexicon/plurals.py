"""The words of the wug test: plurals of things, their singulars, and their letters in other orders.

All are unvocalised, as in the text that models are trained on. In a template, 1, 2 and 3 are the
radicals.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations

from wazn.lexicon import readings
from wazn.lexicon.camel import Camel
from wazn.lexicon.inflections import Entry
from wazn.lexicon.inventories import Inventory
from wazn.lexicon.nonce import SOUND, draw_nonce_roots
from wazn.lexicon.patterns import Pattern, built_in_patterns
from wazn.lexicon.words import ticket
from wazn.packages.spelling.keys import strip_diacritics


@dataclass(frozen=True)
class PluralPattern:
    """A plural, and a masculine singular that is spelt much like it."""

    plural: str
    singular: str

    @property
    def name(self) -> str:
        return fill(self.plural, "فعل")


SUFFIXED = PluralPattern("123ات", "123")
BROKEN = (
    PluralPattern("أ12ا3", "إ12ا3"),
    PluralPattern("م1ا23", "م123"),
    PluralPattern("1وا23", "1ا23"),
    PluralPattern("م1ا2ي3", "م12و3"),
    PluralPattern("12ائ3", "12ي3"),
)
"""Those that no singular shares once the vowels are gone, as فعال and فعول are shared."""
PLURAL_PATTERNS = (*BROKEN, SUFFIXED)

SCRAMBLES = 3
"""For each root and pattern. Each root draws its own."""

_OTHER_REAL_TEMPLATES = ("ت12ا3", "1ي2ا3", "1و2ا3", "1ا2و3", "12وا3")
_PLURAL_SHAPE = re.compile("[^اي]{2}ا[^اي]ي?[^اي]|أ[^اي]{2}ا[^اي]")
"""Any consonants in these places look like a broken plural, as in دراهم and عصافير."""
_MISSPELT = re.compile("^[ائ]|اأ|أا")
_SUFFIX = re.compile("(ات|ان|ون|ين)$")


def fill(template: str, root: str) -> str:
    return template.translate(str.maketrans("123", root))


@cache
def scrambled_templates(pattern: PluralPattern) -> list[str]:
    """The plural's letters in every other order that can be spelt and is no pattern of Arabic.

    The radicals keep their order, and the last one ends the word, or a model that heeds only the
    last letter would tell the two apart. The same goes for the first letter, so if none of those
    orders keeps it, as with أفعال, the ones that keep it and end otherwise are added.
    """
    real = {strip_diacritics(known.template_ar) for known in built_in_patterns(["all"])}
    orders = {"".join(order) for order in permutations(pattern.plural)}
    possible = sorted(
        order
        for order in orders - real - {pattern.plural, *_OTHER_REAL_TEMPLATES}
        if re.sub(r"\D", "", order) == "123"
        and not (_PLURAL_SHAPE.fullmatch(order) or _MISSPELT.search(order))
    )
    same_end = [order for order in possible if order.endswith("3")]
    same_start = [order for order in possible if order[0] == pattern.plural[0]]
    return same_end + same_start if set(same_end).isdisjoint(same_start) else same_end


def scrambles(camel: Camel, pattern: PluralPattern, root: str, seed: int) -> list[str]:
    """Up to `SCRAMBLES` of them, for this root, none of which is a word.

    The first starts as the plural does, so that a first letter is not all that counts.
    """
    templates = sorted(scrambled_templates(pattern), key=lambda order: ticket(seed, root, order))
    templates = [order for order in templates if order[0] == pattern.plural[0]][:1] + templates
    words = dict.fromkeys(fill(template, root) for template in templates)
    words.pop(fill(pattern.plural, root), None)  # a radical may be one of the pattern's letters
    return [word for word in words if not camel.analyzer.analyze(word)][:SCRAMBLES]


def wug_roots(count: int, seed: int, camel: Camel, inventories: Sequence[Inventory]) -> list[str]:
    """Nonce roots that make no word in any of the patterns, and none that seems to have a suffix.

    A root that starts with م is passed over too, since it would make فواعل look like مفاعل.
    """
    templates = [form for pattern in PLURAL_PATTERNS for form in (pattern.plural, pattern.singular)]
    patterns = [Pattern(template, template) for template in templates]

    def suits(root: str) -> bool:
        has_word = not all(scrambles(camel, pattern, root, seed) for pattern in PLURAL_PATTERNS)
        return root[0] != "م" and root[2] not in "تن" and not has_word

    return draw_nonce_roots(count, seed, patterns, camel, inventories, suits).roots


def real_plurals(
    camel: Camel, dictionary: Inventory, pattern: PluralPattern, count: int
) -> list[tuple[str, str]]:
    """(singular, plural) of the commonest masculine nouns of things that have such a plural.

    CAMeL lists many a plural that nobody writes, so `dictionary` must have a broken one too.
    """
    lemmas = sorted(
        camel.database.lemma_hash.items(),
        key=lambda item: (-max(map(readings.frequency, item[1])), item[0]),
    )
    found: dict[str, str] = {}
    for lemma, stems in lemmas:
        if len(found) == count or max(map(readings.frequency, stems)) == readings.UNSEEN:
            break
        singular, nouns = strip_diacritics(lemma), [s for s in stems if s["pos"] == "noun"]
        if pattern == SUFFIXED:
            plural = _suffixed_plural(singular, nouns)
        else:
            plural = _broken_plural(singular, nouns, pattern, dictionary)
        is_meant = plural and _is_commonly(_definite_readings(camel, plural), lemma)
        if is_meant and _is_masculine_thing(camel, singular, lemma):
            found.setdefault(singular, plural)
    return list(found.items())


def _suffixed_plural(singular: str, stems: Sequence[Entry]) -> str:
    """r13 lets nearly any verbal noun take ات, but gives a plural in use a stem of its own."""
    has_one_spelling = {strip_diacritics(stem["diac"]) for stem in stems} == {singular}
    is_listed = any(stem["stemcat"].startswith("NAt") for stem in stems)
    return singular + "ات" if has_one_spelling and is_listed else ""


def _broken_plural(
    singular: str, stems: Sequence[Entry], pattern: PluralPattern, dictionary: Inventory
) -> str:
    for stem in stems:
        root = stem.get("root", "").replace(".", "")
        if len(root) == 3 and set(root) <= set(SOUND) and not _SUFFIX.search(singular):
            plural = fill(pattern.plural, root)
            listed = map(strip_diacritics, dictionary.roots.get(root, ()))
            if plural == strip_diacritics(stem["diac"]) != singular and plural in listed:
                return "" if _SUFFIX.search(plural) else plural
    return ""


def _is_masculine_thing(camel: Camel, singular: str, lemma: str) -> bool:
    analyses = _definite_readings(camel, singular)
    return (
        _is_commonly(analyses, lemma)
        and readings.sure_label(analyses, readings.gender) == "masc"
        and readings.sure_label(analyses, readings.number) == "sg"
        and readings.sure_label(analyses, lambda reading: reading["rat"]) == "i"
    )


def _definite_readings(camel: Camel, word: str) -> list[Entry]:
    analyses = camel.analyzer.analyze("ال" + word)
    return [a for a in analyses if a.get("prc0") == "Al_det" and a.get("source") != "spvar"]


def _is_commonly(analyses: Sequence[Entry], lemma: str) -> bool:
    return readings.sure_label(analyses, lambda reading: reading["lex"]) == lemma
