"""Check that a table's words are whole, and place them in their sentences."""

import re

from wazn.packages.errors import InputError
from wazn.packages.spelling.alignment import Span, find_word
from wazn.packages.tables.table import Table

_LETTER, _LATIN_1 = "[\u0621-\u064a]", "[\xa1-\xaa\xac-\xba\xbc-\xff\u0152\u0192\u201a-\u2021]"
_REPLACED = re.compile(f"\ufffd|{_LETTER}[\u064b-\u0652]*\\?+{_LETTER}")
_ALL_LOST = re.compile(r"\?{2,}")
# Arabic read in another encoding: الكتاب as Ø§Ù„ÙƒØªØ§Ø¨, ÇáßÊÇÈ or ط§ظ„ظƒطھط§ط¨.
_GARBLED = re.compile(f"{_LATIN_1}{{3}}|[ØÙ]{_LATIN_1}|{_LETTER}{_LATIN_1}|{_LATIN_1}{_LETTER}")


def check_words(table: Table) -> None:
    """Refuse words that are missing, or whose Arabic was lost in saving."""
    words = table["surface"]
    if "" in words:
        raise InputError(f"{table.place(words.index(''))}: the surface is empty.")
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


def with_spans(table: Table) -> Table:
    """Fill in `start` and `end` from `word_index`, the word's place in its sentence."""
    if "word_index" not in table or "sentence" not in table:
        return table
    starts, ends = list(table.get("start")), list(table.get("end"))
    for row, index in enumerate(table["word_index"]):
        if index and not starts[row]:
            starts[row], ends[row] = map(str, _indexed_span(table, row))
    return table.with_columns(start=starts, end=ends)


def _indexed_span(table: Table, row: int) -> Span:
    word, sentence, cell = (table[name][row] for name in ("surface", "sentence", "word_index"))
    if not (number := re.fullmatch(r"(\d{1,9})(\.0)?", cell)):
        raise InputError(f"{table.place(row)}: the word_index is {cell!r}, not a count from 0.")
    index, tokens = int(number[1]), list(re.finditer(r"\S+", sentence))
    # Some tools take a no-break space for a space, and some don't.
    for pieces in (tokens, list(re.finditer("[^ ]+", sentence))):
        if index < len(pieces):
            start, rest = pieces[index].start(), pieces[index : index + len(word.split())]
            if span := find_word(word, sentence[start : rest[-1].end()]):
                return start + span[0], start + span[1]
    there = f"that is {tokens[index][0]}" if index < len(tokens) else f"it has {len(tokens)} words"
    before = 0 < index <= len(tokens) and find_word(word, tokens[index - 1][0])
    hint = ", and this seems to count from 1" if before else ""
    raise InputError(
        f"{table.place(row)}: {word} is not word {index} of its sentence; {there}. word_index "
        f"counts the words between spaces from 0{hint}."
    )
