"""Roots between Arabic letters and Latin signs."""

from wazn.lexicon.errors import LexiconError
from wazn.packages.spelling.transliteration import (
    ANY_WEAK,
    LETTERS,
    SCHEMES,
    SEPARATORS,
    SIGNS,
    readings,
    tidy,
)

WEAK = "ءوي"

_TO_LATIN = str.maketrans(LETTERS, SIGNS)
_MAX_LENGTH = 40


def to_latin(radicals: str) -> str:
    """One sign for each letter, so that k + h and ḫ differ."""
    return radicals.translate(_TO_LATIN)


def parse_root(text: str, scheme: str | None = None) -> str:
    """Three Arabic radicals from كتب, ك.ت.ب, k-t-b, Buckwalter, ArabTeX or a scholarly spelling.

    A spelling with several readings is an error that lists them; `scheme` narrows them down.
    """
    if len(text) > _MAX_LENGTH:
        raise LexiconError(f"The root {text[:_MAX_LENGTH]!r}... is far too long.")
    found = readings(tidy(text), [name for name in SCHEMES if scheme in (None, name)])
    roots = {root: name for name in found for root in sorted(found[name]) if len(root) == 3}
    if len(roots) == 1:
        return roots.popitem()[0]
    if roots:
        listed = " or ".join(f"{root} ({name})" for root, name in roots.items())
        raise LexiconError(
            f"The root {text!r} is ambiguous: it may be {listed}. Write it in Arabic letters or "
            "with hyphens, or give --scheme."
        )
    if lengths := {len(root) for spelt in found.values() for root in spelt}:
        raise LexiconError(f"The root {text!r} has {min(lengths)} letters, not 3.")
    signs = SEPARATORS.sub("", tidy(text))
    arabic, scholarly = SCHEMES["arabic"], SCHEMES["scholarly"]
    is_arabic = any(char in arabic for char in signs.replace(ANY_WEAK, ""))
    known = (
        arabic if is_arabic else {*SCHEMES["buckwalter"], *scholarly, *map(str.upper, scholarly)}
    )
    if odd := [char for char in signs if char not in known]:
        raise LexiconError(f"The root {text!r} has {odd[0]!r}, which is no Arabic radical.")
    raise LexiconError(f"The root {text!r} is not three radicals in {scheme or 'any one scheme'}.")
