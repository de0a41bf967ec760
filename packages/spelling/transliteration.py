"""The schemes in which roots are written, and the letters that a spelling may stand for."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from wazn.packages.spelling.keys import ARABIC_FOR_PERSIAN, strip_invisible

LETTERS = "ءبتثجحخدذرزسشصضطظعغفقكلمنهوي"
ANY_WEAK = "#"
SIGNS = "ʾbtṯjḥḫdḏrzsšṣḍṭẓʿġfqklmnhwy"
"""The scholarly sign for each of `LETTERS`."""

_ARABTEX_SIGNS = "' b t _t ^g .h _h d _d r z s ^s .s .d .t .z ` .g f q k l m n h w y"

SCHEMES: dict[str, dict[str, str]] = {
    "arabic": {
        **{letter: letter for letter in LETTERS},
        **dict.fromkeys("أإآؤئ", "ء"),
        **dict.fromkeys("اى#", ANY_WEAK),  # an alif stands for a weak radical, not saying which
        **{persian: arabic for persian, arabic in ARABIC_FOR_PERSIAN.items() if arabic in LETTERS},
    },
    "buckwalter": {
        **dict(zip("'btvjHxd*rzs$SDTZEgfqklmnhwy", LETTERS, strict=True)),
        **dict.fromkeys("><|&}OIW", "ء"),  # O, I and W stand for >, < and & in XML
        **dict.fromkeys("AY{#", ANY_WEAK),
    },
    "scholarly": {
        **dict(zip(SIGNS, LETTERS, strict=True)),
        **{"th": "ث", "kh": "خ", "dh": "ذ", "sh": "ش", "gh": "غ"},
        **{"ǧ": "ج", "ğ": "ج", "ẖ": "خ", "x": "خ", "ḳ": "ق"},
        **{"θ": "ث", "ð": "ذ", "ʃ": "ش", "ħ": "ح", "ɣ": "غ", "χ": "خ"},
        **dict.fromkeys("ʻʕ‘`3", "ع"),
        **dict.fromkeys("ʼʔ’", "ء"),
        "'": "ءع",  # a typewriter's apostrophe serves for both
        **dict.fromkeys("#ā", ANY_WEAK),
    },
    "arabtex": {**dict(zip(_ARABTEX_SIGNS.split(), LETTERS, strict=True)), "j": "ج", "x": "خ"},
}
"""For each scheme, the letters that each of its signs may stand for."""

SEPARATORS = re.compile(r"[-.\s_,،·/\u2010-\u2015\u2212]+")

_ARABTEX_RADICALS = re.compile(r"(?:^|[-_\s]\s*)([.^]?[a-z]|_[tdh]|['`])")
# What a whole word has besides: loan consonants, long and short vowels, and silent signs.
_ARABTEX_WORD = {
    **SCHEMES["arabtex"],
    **{"p": "ب", "v": "ف", "g": "ج", "c": "س", "^c": "ش", ",c": "ش", "^z": "ج", "T": "ت"},
    **dict.fromkeys([*"AIUEOY", "_A", "_I", "_U", "^A", "^I", "^U"], ANY_WEAK),
    **dict.fromkeys([*'aiueoNWH-|" _', "_a", "_i", "_u"], ""),
}
_MOST_READINGS = 64


def tidy(text: str) -> str:
    """Without vowel signs, tatweel, direction marks or a root sign; a shadda doubles its letter."""
    text = re.sub("[\u064b-\u0650\u0652\u0640√]", "", unicodedata.normalize("NFKC", text))
    text = strip_invisible(text).strip()
    return re.sub("^(..)[\u0651~]$", lambda match: match[1] + match[1][-1], text)


def readings(text: str, schemes: Sequence[str]) -> dict[str, set[str]]:
    """For each scheme that can read the tidied `text`, the runs of radicals that it may spell."""
    signs = _ARABTEX_RADICALS.findall(text) if not _ARABTEX_RADICALS.sub("", text) else []
    found = {"arabtex": _spelt(signs, SCHEMES["arabtex"])} if signs else {}
    # The other schemes would take the mark of `.h`, `_t` or `^s` for a separator.
    if not text.startswith((".", "_")) and not (found and max(map(len, signs)) > 1):
        parts = [part for part in SEPARATORS.split(text) if part]
        found |= {name: _spelt(parts, SCHEMES[name]) for name in SCHEMES if name != "arabtex"}
        # Buckwalter's capitals are letters of their own; a scholarly K-T-B merely has them.
        if text.isupper() or not any(found[name] for name in schemes if name in found):
            found["scholarly"] = _spelt([part.lower() for part in parts], SCHEMES["scholarly"])
    return {name: found[name] for name in schemes if found.get(name)}


def arabtex_word(text: str) -> str | None:
    """The letters of a word such as `dUlAr`, which PADT gives as the root of a loan or particle."""
    signs = re.findall("|".join(map(re.escape, sorted(_ARABTEX_WORD, key=len, reverse=True))), text)
    return "".join(_ARABTEX_WORD[sign] for sign in signs) if "".join(signs) == text else None


def _spelt(parts: Sequence[str], signs: Mapping[str, str]) -> set[str]:
    """Every sequence of letters that the parts may spell. Separated parts are one sign each."""

    def extended(starts: set[str], sign: str) -> set[str]:
        return {
            s + letter for s in sorted(starts)[:_MOST_READINGS] for letter in signs.get(sign, "")
        }

    ends: list[set[str]] = [{""}]
    if len(parts) != 1:
        for part in parts:
            ends.append(extended(ends[-1], part))
        return ends[-1]
    for end in range(1, len(parts[0]) + 1):
        starts = range(max(0, end - 2), end)
        ends.append(set().union(*(extended(ends[i], parts[0][i:end]) for i in starts)))
    return ends[-1]
