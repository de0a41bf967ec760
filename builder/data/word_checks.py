"""Check that a table's words are whole."""

import re
from collections.abc import Collection

from wazn.packages.errors import InputError
from wazn.packages.spelling.keys import is_arabic, strip_invisible
from wazn.packages.tables.missing import MISSING
from wazn.packages.tables.table import Table

_LETTER, _LATIN_1 = "[\u0621-\u064a]", "[\xa1-\xaa\xac-\xba\xbc-\xff\u0152\u0192\u201a-\u2021]"
_REPLACED = re.compile(f"\ufffd|{_LETTER}[\u064b-\u0652]*\\?+{_LETTER}")
_ALL_LOST = re.compile(r"\?{2,}")
# Arabic read in another encoding: الكتاب as Ø§Ù„ÙƒØªØ§Ø¨, ÇáßÊÇÈ or ط§ظ„ظƒطھط§ط¨.
_GARBLED = re.compile(f"{_LATIN_1}{{3}}|[ØÙ]{_LATIN_1}|{_LETTER}{_LATIN_1}|{_LATIN_1}{_LETTER}")


def check_words(table: Table, not_missing: Collection[str] = ()) -> None:
    """Refuse words that are missing, or whose Arabic was lost in saving."""
    words = table["surface"]
    _check_present(table, not_missing)
    if 2 * words.count("_") > len(words):
        raise InputError(f"The text of {table.source} is withheld: its words are underscores.")
    # A stray "???" or "ë" is a token like any other.
    for damaged, share, problem in [
        (_REPLACED.search, 0, "has lost a letter, which the file's encoding couldn't hold"),
        (_ALL_LOST.fullmatch, 0.1, "has lost its letters: the file's encoding has no Arabic"),
        (_GARBLED.search, 0.1, "is garbled: the file was read or saved in the wrong encoding"),
    ]:
        rows = [row for row, word in enumerate(words) if damaged(word)]
        if len(rows) > share * len(words):
            raise InputError(
                f"{table.place(rows[0])}: the word {words[rows[0]]!r} {problem} ({len(rows):,} of "
                f"{len(words):,} words are like this). Save the original again as UTF-8; in "
                "Excel, choose CSV UTF-8 or xlsx."
            )


def is_of_arabic(table: Table) -> bool:
    """Whether most of the words that have letters have Arabic ones."""
    words = [word for word in set(table["surface"]) if any(map(str.isalpha, word))]
    return 2 * sum(map(is_arabic, words)) >= len(words)


def _check_present(table: Table, not_missing: Collection[str]) -> None:
    """In a list of English words, or in its own sentence, "null" is a word."""
    words = table["surface"]
    if blank := [word for word in dict.fromkeys(words) if not strip_invisible(word).strip()]:
        raise InputError(f"{table.place(words.index(blank[0]))}: the surface is empty.")
    spellings = MISSING.intersection(words).difference(not_missing)
    if spellings and not is_of_arabic(table):
        spellings = frozenset(word for word in spellings if not word.isalpha())
    for row, (word, sentence) in enumerate(zip(words, table.get("sentence"), strict=True)):
        if word in spellings and word not in sentence:
            raise InputError(
                f"{table.place(row)}: the surface is {word}, which stands for a missing value. "
                f"Give the word, or drop the row. If {word} is the word, add --not-missing {word}."
            )
