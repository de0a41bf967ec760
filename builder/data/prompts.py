"""Prompt templates: text in which `{column}` stands for an item's value, and nothing else runs."""

import re
import string
from dataclasses import dataclass

from wazn.builder.data.places import stated_span
from wazn.packages.errors import InputError
from wazn.packages.spelling.alignment import visible_span
from wazn.packages.tables.table import Table, column_name

WORD_COLUMN = "surface"

# What may not touch a whole word: letters, digits and Arabic diacritics.
_INSIDE_WORD = r"[\w\u064b-\u0652\u0670]"


@dataclass(frozen=True, slots=True)
class Prompt:
    """A prompt, whose word is `text[span[0]:span[1]]` if it was located."""

    text: str
    span: tuple[int, int] | None = None
    chat: bool = False
    """Whether the text is a user's turn, to be put in the model's chat template."""


def parse_template(template: str) -> list[tuple[str, str | None]]:
    """Split a template into (literal text, column or None) pairs."""
    try:
        parts = list(string.Formatter().parse(template))
    except ValueError as error:
        raise InputError(
            f"The prompt {template!r} is malformed: {error}. Write a brace as {{{{ or }}}}."
        ) from error
    if any(spec or conversion for _, _, spec, conversion in parts):
        raise InputError(f"The prompt {template!r} may only name columns, with no ':' or '!'.")
    if all(name is None for _, name, _, _ in parts):
        raise InputError(
            f"The prompt {template!r} names no column, so every item would get the same states. "
            f"Put {{{WORD_COLUMN}}} where the word belongs."
        )
    return [(text, None if name is None else column_name(name)) for text, name, _, _ in parts]


def render_prompts(template: str, items: Table, locate_word: bool) -> list[Prompt]:
    """Fill the template in for each item.

    The word is the last `{surface}`, or the place in `{sentence}` that the `start` column gives:
    in a causal model the last has seen the most. Without either, it is the surface's one
    occurrence as a whole word in the other columns. A direction mark beside it is not part of it.
    """
    parts = [(text, name and items[name], name) for text, name in parse_template(template)]
    if any(name == "" for _, _, name in parts):
        raise InputError(f"The prompt {template!r} has a {{}} that names no column.")
    prompts, starts = [], items.get("start")
    for row, word in enumerate(items[WORD_COLUMN]):
        text, span, found = "", None, []
        letters = word[slice(*visible_span(word, (0, len(word))))]
        for literal, cells, name in parts:
            text += literal
            value = cells[row] if cells else ""
            if name == WORD_COLUMN:
                span = (len(text), len(text) + len(value))
            elif name == "sentence" and locate_word and starts[row]:
                start, end = stated_span(items, row)
                span = (len(text) + start, len(text) + end)
            elif locate_word and letters in value:
                whole = re.finditer(
                    f"(?<!{_INSIDE_WORD}){re.escape(letters)}(?!{_INSIDE_WORD})", value
                )
                found += [(len(text) + m.start(), len(text) + m.end()) for m in whole]
            text += value
        if locate_word and span is None and len(found) != 1:
            in_sentence = any(name == "sentence" for _, _, name in parts)
            raise InputError(f"{items.place(row)}: {_not_located(word, len(found), in_sentence)}")
        prompts.append(Prompt(text, visible_span(text, span or found[0]) if locate_word else None))
    return prompts


def _not_located(word: str, count: int, in_sentence: bool) -> str:
    place = (
        "Give its place in the sentence in a column `word_index` (words from 0) or `start` "
        "(characters from 0)."
    )
    if count:
        rename = (
            "" if in_sentence else "Make that text the {sentence}, with --column sentence=NAME. "
        )
        return f"the word {word} occurs {count} times in its prompt. {rename}{place}"
    if in_sentence:
        return f"the word {word} occurs 0 times as a whole word in its sentence. {place}"
    return (
        f"the word {word} occurs 0 times in its prompt. Put {{{WORD_COLUMN}}} in the prompt, or "
        "capture --position final."
    )
