"""Roots between Arabic letters and Latin signs."""

import re
import unicodedata

from wazn.lexicon.errors import LexiconError

LETTERS = "ءبتثجحخدذرزسشصضطظعغفقكلمنهوي"
WEAK = "ءوي"
ANY_WEAK = "#"

_SIGNS = "ʾbtṯjḥḫdḏrzsšṣḍṭẓʿġfqklmnhwy"
_TO_LATIN = str.maketrans(LETTERS + ANY_WEAK, _SIGNS + ANY_WEAK)
_ARABIC = {
    **{letter: letter for letter in LETTERS},
    **dict.fromkeys("أإآؤئ", "ء"),
    **dict.fromkeys("اى#", ANY_WEAK),  # an alif stands for a weak radical, without saying which
    **dict(zip("یکھ", "يكه", strict=True)),
}
_BUCKWALTER = {
    **dict(zip("'btvjHxd*rzs$SDTZEgfqklmnhwy", LETTERS, strict=True)),
    **dict.fromkeys("><|&}", "ء"),
    **dict.fromkeys("AY#", ANY_WEAK),
}
_SCHOLARLY = {
    **dict(zip(_SIGNS, LETTERS, strict=True)),
    **{"th": "ث", "kh": "خ", "dh": "ذ", "sh": "ش", "gh": "غ"},
    **{"ǧ": "ج", "ğ": "ج", "ẖ": "خ", "x": "خ", "ḳ": "ق", "θ": "ث", "ð": "ذ", "ʃ": "ش", "ħ": "ح"},
    **dict.fromkeys("ʻʕ‘`3", "ع"),
    **dict.fromkeys("ʼʔ’", "ء"),
    "'": "ءع",  # a typewriter's apostrophe serves for both
    "#": ANY_WEAK,
}
SCHEMES = {"arabic": _ARABIC, "buckwalter": _BUCKWALTER, "scholarly": _SCHOLARLY}

_SEPARATORS = re.compile(r"[-.\s_,،·/\u2010-\u2015\u2212]+")
_MAX_LENGTH = 40


def to_latin(radicals: str) -> str:
    """One sign for each letter, so that k + h and ḫ differ."""
    return radicals.translate(_TO_LATIN)


def parse_root(text: str, scheme: str | None = None) -> str:
    """Three Arabic radicals from كتب, ك.ت.ب, k-t-b, Buckwalter or a scholarly spelling.

    A spelling with several readings is an error that lists them; `scheme` narrows them down.
    """
    if len(text) > _MAX_LENGTH:
        raise LexiconError(f"The root {text[:_MAX_LENGTH]!r}... is far too long.")
    parts = [part for part in _SEPARATORS.split(_tidy(text)) if part]
    joined = "".join(parts)
    # Buckwalter's capitals are letters of their own; a scholarly K-T-B merely has them.
    folded = [part.lower() for part in parts]
    readings = {
        name: _readings(folded if name == "scholarly" and joined.isupper() else parts, signs)
        for name, signs in SCHEMES.items()
        if scheme in (None, name)
    }
    if not any(readings.values()) and "scholarly" in readings:
        readings["scholarly"] = _readings(folded, _SCHOLARLY)
    roots = {root: name for name, own in readings.items() for root in sorted(own) if len(root) == 3}
    if len(roots) == 1:
        return roots.popitem()[0]
    if roots:
        listed = " or ".join(f"{root} ({name})" for root, name in roots.items())
        raise LexiconError(
            f"The root {text!r} is ambiguous: it may be {listed}. Write it in Arabic letters or "
            "with hyphens, or give --scheme."
        )
    if lengths := {len(root) for own in readings.values() for root in own}:
        raise LexiconError(f"The root {text!r} has {min(lengths)} letters, not 3.")
    is_arabic = any(char in _ARABIC for char in joined.replace(ANY_WEAK, ""))
    known = _ARABIC if is_arabic else {*_BUCKWALTER, *_SCHOLARLY, *map(str.upper, _SCHOLARLY)}
    if odd := [char for char in joined if char not in known]:
        raise LexiconError(f"The root {text!r} has {odd[0]!r}, which is no Arabic radical.")
    raise LexiconError(f"The root {text!r} is not three radicals in {scheme or 'any one scheme'}.")


def _tidy(text: str) -> str:
    """Without vowel signs, tatweel, direction marks or a root sign; a shadda doubles its letter."""
    text = re.sub("[\u064b-\u0650\u0652\u0640√]", "", unicodedata.normalize("NFKC", text))
    text = "".join(char for char in text if unicodedata.category(char) != "Cf")
    return re.sub("^(..)\u0651$", lambda match: match[1] + match[1][-1], text.strip())


def _readings(parts: list[str], signs: dict[str, str]) -> set[str]:
    """Every sequence of letters that the parts may spell. Separated parts are one sign each."""
    if len(parts) != 1:
        found = {""}
        for part in parts:
            found = {
                start + letter for start in sorted(found)[:64] for letter in signs.get(part, "")
            }
        return found
    ends: list[set[str]] = [{""}]
    for end in range(1, len(parts[0]) + 1):
        ends.append(
            {
                start + letter
                for size in (1, 2)[:end]
                for start in sorted(ends[end - size])[:64]
                for letter in signs.get(parts[0][end - size : end], "")
            }
        )
    return ends[-1]
