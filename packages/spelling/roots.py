"""A column of roots, in whichever scheme it is written, as keys in Arabic letters.

A spelling alone can be ambiguous: `shrb` has four radicals in Buckwalter and three in scholarly
Latin. The rest of its column says which scheme is meant.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from wazn.packages.errors import InputError, first_few
from wazn.packages.spelling.keys import is_placeholder, root_key
from wazn.packages.spelling.transliteration import arabtex_word, readings, tidy

_LATIN_SCHEMES = ("buckwalter", "scholarly", "arabtex")
"""In the order of preference, where a column fits several equally well."""

_MAX_LENGTH = 60
_ARABIC_LETTER = re.compile("[\u0621-\u064a\u066e-\u06d3]")
_HOMONYM_NUMBER = re.compile(r"([-\s_.:]*[(\[]?\d+[)\]]?|[\s_]+\(?(I{1,3}|IV|V)\)?)$")
_ALTERNATIVES = re.compile(r"\s*(?:[/;؛,،|]|\sأو\s|\s)\s*")

Readings = Mapping[str, set[str]]


class UnreadableRootError(InputError):
    """A spelling that no scheme reads, or that has several readings."""

    def __init__(self, cell: str, problem: str) -> None:
        super().__init__(f"The root {cell[:_MAX_LENGTH]!r} {problem}")
        self.cell = cell


def root_keys(cells: Sequence[str]) -> list[str]:
    """Each root as dotted Arabic radicals, with `#` for a weak one; empty for a placeholder.

    Roots may be in Arabic letters, Buckwalter, ArabTeX or scholarly Latin, with or without a
    homonym number. A column that only numbers its roots, as r1, r2 and so on, is kept as it is.
    """
    texts = {cell: tidy(cell) for cell in dict.fromkeys(cells) if not is_placeholder(cell)}
    latin = {
        cell: _latin_readings(text)
        for cell, text in texts.items()
        if not _ARABIC_LETTER.search(text)
    }
    if _only_numbers(texts) and not all(latin.values()):
        return [texts.get(cell, "").casefold() for cell in cells]
    column = _Column({texts[cell]: found for cell, found in latin.items()})
    keys = {
        cell: column.key(cell, text, latin[cell]) if cell in latin else _arabic_key(cell, text)
        for cell, text in texts.items()
    }
    return [keys.get(cell, "") for cell in cells]


class _Column:
    """What a column's Latin spellings say about their scheme."""

    def __init__(self, found: Mapping[str, Readings]) -> None:
        fits = Counter(
            scheme
            for schemes in found.values()
            for scheme, roots in schemes.items()
            if any(len(root) == 3 for root in roots)
        )
        self.schemes = sorted(_LATIN_SCHEMES, key=lambda scheme: -fits[scheme])
        self.has_ayn_sign = any(re.search("[ʿʻʕ‘`]|3.", text) for text in found)
        self.is_arabtex = any(
            re.match(r"[._]\w|.*\^", text) or ("arabtex" in schemes and re.search("[ _]", text))
            for text, schemes in found.items()
        )

    def key(self, cell: str, text: str, found: Readings) -> str:
        if not found:
            return self._key_without_radicals(cell, text)
        roots = next(found[scheme] for scheme in self.schemes if scheme in found)
        roots = {root for root in roots if len(root) == 3} or roots
        if self.has_ayn_sign:  # so an apostrophe is a hamza
            fewest = min(root.count("ع") for root in roots)
            roots = {root for root in roots if root.count("ع") == fewest}
        if len(keys := set(map(root_key, roots))) > 1:
            raise UnreadableRootError(
                cell,
                f"is ambiguous: it may be {' or '.join(sorted(roots)[:4])}. Write it in Arabic "
                "letters, or with hyphens between its radicals and ʿ or ʾ for an apostrophe.",
            )
        return keys.pop()

    def _key_without_radicals(self, cell: str, text: str) -> str:
        if self.is_arabtex and (word := arabtex_word(_HOMONYM_NUMBER.sub("", text))) is not None:
            return root_key(word)
        if len(text) == 1 or not any(map(str.isalpha, cell)):
            return ""  # an abbreviation, or a number
        raise UnreadableRootError(
            cell,
            "is not in Arabic letters, Buckwalter, ArabTeX or scholarly Latin. Correct it, or "
            "leave it empty if the word has no root.",
        )


def _only_numbers(texts: Mapping[str, str]) -> bool:
    stems = {re.sub(r"\d+$", "0", text) for text in texts.values()}
    return len(stems) == 1 and bool(re.fullmatch("[ -~]*0", stems.pop()))


def _latin_readings(text: str) -> Readings:
    """A final 3 is a homonym number in ktb3, and an ʿayn in jm3."""
    if len(text) > _MAX_LENGTH or text.isdigit():
        return {}
    unnumbered = readings(_HOMONYM_NUMBER.sub("", text), _LATIN_SCHEMES)
    if any(len(root) >= 3 for roots in unnumbered.values() for root in roots):
        return unnumbered
    return readings(text, _LATIN_SCHEMES)


def _arabic_key(cell: str, text: str) -> str:
    text = _HOMONYM_NUMBER.sub("", text)
    if latin := re.search("[A-Za-z]", text):
        raise UnreadableRootError(cell, f"has the Latin {latin[0]!r} among its Arabic letters.")
    parts = _ALTERNATIVES.split(text)
    if len(parts) > 1 and all(len(re.findall(r"[^\W\d_]|#", part)) >= 3 for part in parts):
        if len(keys := set(map(root_key, parts))) > 1:
            raise UnreadableRootError(
                cell,
                f"holds several roots ({first_few(parts)}). Give one, or list them with spaces "
                "between in a column `root_candidates`.",
            )
        return keys.pop()
    return root_key(text)
