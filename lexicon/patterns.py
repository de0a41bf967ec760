"""Patterns, and the words that they make of sound roots."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wazn.lexicon.errors import LexiconError
from wazn.lexicon.transliteration import to_latin
from wazn.packages.spelling.keys import SHADDA, SUKUN, strip_diacritics

DEFAULT_PATTERNS = (
    *("fa3ala", "yaf3alu", "tafā3ala", "ifta3ala", "istaf3ala"),
    *("fā3il", "maf3ūl", "fa3īl", "fi3āl", "taf3īl"),
)
"""Ten that stay distinct without their vowels."""

# Form VIII's infix t after a dental or a sibilant: what the first radical and the infix become.
_ASSIMILATED = {
    **{"ت": "تت", "ث": "ثث", "د": "دد", "ذ": "دد", "ز": "زد"},
    **{"ص": "صط", "ض": "ضط", "ط": "طط", "ظ": "ظظ"},
}
_FORM_VIII = re.compile(f"(?<=.)1{SUKUN}?ت(?=[\u064e\u0650\u064f]?2)")
_FORM_VII = re.compile(f"ن{SUKUN}1")


@dataclass(frozen=True)
class Pattern:
    """In a template, 1, 2 and 3 are the radicals. In a name such as fa3ala, 3 is ʿayn."""

    name: str
    template_ar: str
    template_translit: str = ""
    pos: str = ""

    def __post_init__(self) -> None:
        for template in filter(None, [self.template_ar or " ", self.template_translit]):
            slots = set(re.findall(r"\d", template))
            if missing := sorted({*"123"} - slots):
                raise LexiconError(
                    f"The pattern {self.name} lacks the slot {missing[0]} in {template!r}."
                )
            if extra := sorted(slots - {*"123"}):
                raise LexiconError(f"The pattern {self.name} has a slot {extra[0]}; roots have 3.")
        if odd := re.findall("[^123\u0621-\u063a\u0641-\u0652\u0670\u0671]", self.template_ar):
            raise LexiconError(f"The pattern {self.name} has {odd[0]!r}, which is not Arabic.")

    def suits(self, root: str) -> bool:
        """Arabic avoids Form VII where its n would meet a sonorant."""
        return not (_FORM_VII.search(self.template_ar) and root[0] in "نمرل")

    def apply(self, root: str, script: str = "vocalised") -> str:
        """The word of a sound root in this pattern."""
        arabic, latin = self.template_ar, self.template_translit
        if _FORM_VIII.search(arabic) and root[0] in _ASSIMILATED:
            first, infix = tuple(_ASSIMILATED[root[0]])
            arabic = _FORM_VIII.sub(first + (SHADDA if first == infix else SUKUN + infix), arabic)
            latin = latin.replace("1t", to_latin(first + infix), 1)
        if script != "transliterated":
            word = arabic.translate(str.maketrans("123", root))
            return word if script == "vocalised" else strip_diacritics(word)
        if not latin:
            raise LexiconError(f"The pattern {self.name} has no template_translit.")
        return latin.translate(str.maketrans("123", to_latin(root)))

    def wazn(self, script: str = "vocalised") -> str:
        """The pattern as grammars cite it, on the root f-ʿ-l."""
        return self.apply("فعل", script)


def built_in_patterns(names: Sequence[str] = DEFAULT_PATTERNS) -> list[Pattern]:
    """Those of the thirty that are named, or `all`. A long vowel may be typed as aa, ii or uu."""
    text = Path(__file__).with_name("patterns.tsv").read_text(encoding="utf-8")
    known = {
        row["name"]: Pattern(row["name"], row["template_ar"], row["template_translit"], row["pos"])
        for row in csv.DictReader(text.splitlines(), delimiter="\t")
    }
    typed = {
        name.translate(str.maketrans({"ā": "aa", "ī": "ii", "ū": "uu", "ʾ": "'"})): name
        for name in known
    }
    wanted = [typed.get(name.lower(), name.lower()) for name in names]
    if wanted == ["all"]:
        return list(known.values())
    if unknown := [name for name in wanted if name not in known]:
        raise LexiconError(f"There is no pattern {unknown[0]!r}. The names are {', '.join(known)}.")
    return [known[name] for name in dict.fromkeys(wanted)]
