"""Place each word in its sentence, and check that the text there is that word."""

import re
from collections.abc import Iterator
from contextlib import suppress

from wazn.packages.errors import InputError
from wazn.packages.spelling.alignment import Span, end_of, find_word, is_word_at, visible_span
from wazn.packages.tables.table import Table


def with_spans(table: Table) -> Table:
    """Give `start` and `end` as checked places in `sentence`, from them or from `word_index`."""
    if "sentence" not in table or not ("start" in table or "word_index" in table):
        return table
    starts, ends = list(table.get("start")), list(table.get("end"))
    for row, index in enumerate(table.get("word_index")):
        if not table["sentence"][row]:
            continue
        if starts[row]:
            starts[row], ends[row] = map(str, _span_in_trimmed(table, row))
        elif index:
            starts[row], ends[row] = map(str, _indexed_span(table, row))
    return table.with_columns(start=starts, end=ends)


def stated_span(table: Table, row: int, indent: int = 0) -> Span:
    """The place that `start` and `end` give, which count `indent` spaces before the sentence."""
    word, sentence = table["surface"][row], table["sentence"][row]
    start = _count(table, "start", row)
    end = _count(table, "end", row) if "end" in table and table["end"][row] else None
    if span := _checked(word, sentence, start - indent, end and end - indent):
        return span
    there = sentence[max(start - indent, 0) :][: end - start if end else len(word)]
    causes = (
        f" These seem to {cause}."
        for cause, place in _other_countings(" " * indent + sentence, start, end)
        if _checked(word, " " * indent + sentence, *place)
    )
    raise InputError(
        f"{table.place(row)}: the word {word} is not at character {start} of its sentence"
        f"{f', up to {end}' if end else ''}; the text there is {there[:60]!r}. `start` and `end` "
        f"count the sentence's characters from 0, and `end` is the first after the word."
        f"{next(causes, '')}"
    )


def _span_in_trimmed(table: Table, row: int) -> Span:
    """Spaces before a sentence may be its own, or a file's padding, which offsets don't count."""
    try:
        return stated_span(table, row, table.indent("sentence", row))
    except InputError:
        with suppress(InputError):
            return stated_span(table, row)
        raise


def _checked(word: str, sentence: str, start: int, end: int | None) -> Span | None:
    """The word's own span, if these bounds hold it and at most some spaces and punctuation."""
    if not 0 <= start < len(sentence):
        return None
    if end is None and (end := end_of(word, sentence, start)) is None:
        return None
    if not start < end <= len(sentence):
        return None
    if sentence[start:end] == word:
        return start, end
    if is_word_at(word, sentence, span := visible_span(sentence, (start, end))):
        return span
    text = sentence[start:end]
    if (inner := find_word(word, text)) and not re.search(
        r"\w", text[: inner[0]] + text[inner[1] :]
    ):
        return start + inner[0], start + inner[1]
    return None


def _other_countings(
    sentence: str, start: int, end: int | None
) -> Iterator[tuple[str, tuple[int, int | None]]]:
    """How other tools count, with the place that the same numbers would then mean."""
    if end:
        yield "count from 1, and to end at the last letter", (start - 1, end)
        yield "end at the last letter", (start, end + 1)
    yield "count from 1", (start - 1, end and end - 1)
    for unit, encoding, width in [("bytes of UTF-8", "utf-8", 1), ("UTF-16 units", "utf-16-le", 2)]:
        encoded = sentence.encode(encoding)
        first, last = (
            len(encoded[: n * width].decode(encoding, "ignore")) for n in (start, end or 0)
        )
        yield f"count {unit}", (first, last or None)


def _count(table: Table, name: str, row: int) -> int:
    """pandas writes 3 as 3.0 in a column that has a gap."""
    if not (number := re.fullmatch(r"(\d{1,9})(\.0)?", cell := table[name][row])):
        raise InputError(f"{table.place(row)}: the {name} is {cell!r}, not a count from 0.")
    return int(number[1])


def _indexed_span(table: Table, row: int) -> Span:
    word, sentence = table["surface"][row], table["sentence"][row]
    index, tokens = _count(table, "word_index", row), list(re.finditer(r"\S+", sentence))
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
