"""Read CoNLL-U: a record for each word, with its place in its sentence."""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import conllu
from conllu.exceptions import ParseException

from wazn.packages.errors import InputError, first_few
from wazn.packages.spelling.alignment import Span, end_of

Record = tuple[int, dict[str, Any]]

_GAP = re.compile(r"[\s\u200b-\u200f\u202a-\u202e\u2066-\u2069\ufeff]*")

log = logging.getLogger(__name__)


class _NotAlignedError(Exception):
    """A sentence's text doesn't hold its tokens."""


def treebank_records(text: str, path: Path) -> Iterator[Record]:
    """Yield (line, record) for each syntactic word. Empty nodes have no text, and are skipped."""
    line, done, sentences = 1, 0, 0
    left_out: dict[int, str] = {}
    for number, block in enumerate(re.finditer(r"(?m)(?:^.*\S.*\n?)+", text), 1):
        line, done = line + text.count("\n", done, block.start()), block.start()
        rows = [
            (line + i, row)
            for i, row in enumerate(block[0].split("\n"))
            if row.strip()[:1] not in ("#", "")
        ]
        sentences += bool(rows)
        for row_line, row in rows:
            if (count := len(row.strip().split("\t"))) != 10:
                raise InputError(f"{path}, line {row_line}: {count} tab-separated fields, not 10.")
        try:
            sentence = conllu.parse(block[0])[0]
            pairs = [(row[0], token) for row, token in zip(rows, sentence, strict=True)]
            yield from _words(pairs, sentence.metadata, number)
        except _NotAlignedError as error:
            left_out[line] = f"the sentence at line {line}: {error}"
        except KeyError as error:  # CoNLL-U Plus may name other columns than the usual ten
            raise InputError(f"{path}: its `global.columns` lacks a usual column.") from error
        except (ParseException, ValueError, TypeError) as error:
            raise InputError(f"{path}, the sentence at line {line}: {error}.") from error
    if left_out:
        first = left_out[min(left_out)]
        if len(left_out) == sentences:
            raise InputError(f"{path}, {first}.")
        log.warning(
            "%s: left out %s of %s sentences, whose text doesn't match their words (lines %s). "
            "For example, %s.",
            path, f"{len(left_out):,}", f"{sentences:,}", first_few(left_out), first,
        )  # fmt: skip


def _words(rows: Sequence[tuple[int, Any]], metadata: Any, number: int) -> Iterator[Record]:
    # Each token of the text, with the words that it is made of.
    tokens: list[tuple[Any, list[tuple[int, Any]]]] = []
    covered = 0
    for line, row in rows:
        if not row["id"]:
            raise ValueError(f"the word at line {line} needs an ID, counted from 1")
        if isinstance(row["id"], int):
            if row["id"] > covered:
                tokens.append((row, []))
            tokens[-1][1].append((line, row))
        elif row["id"][1] == "-":
            tokens.append((row, []))
            covered = row["id"][2]
    spaced = (t["form"] + " " * ((t["misc"] or {}).get("SpaceAfter") != "No") for t, _ in tokens)
    sentence, name = (metadata.get("text") or "".join(spaced)).strip(), metadata.get("sent_id")
    places = _token_spans(sentence, [token["form"] for token, _ in tokens])
    for (_, words), (start, end) in zip(tokens, places, strict=True):
        spans = _inner_spans(sentence[start:end], [word["form"] for _, word in words])
        for (line, word), span in zip(words, spans, strict=True):
            given = {"lemma": word["lemma"], "pos": word["upos"], "xpos": word["xpos"]}
            given |= {"deprel": word["deprel"], "root": (word["misc"] or {}).get("Root")}
            yield line, {
                "id": f"{name or number}:{word['id']}",
                "surface": word["form"],
                **{column: None if value == "_" else value for column, value in given.items()},
                "features": dict(word["feats"] or {}),
                **({"sent_id": name} if name else {}),
                "sentence": sentence,
                "start": start + span[0],
                "end": start + span[1],
            }  # fmt: skip


def _token_spans(sentence: str, forms: Sequence[str]) -> list[Span]:
    spans, end = [], 0
    for form, following in zip(forms, [*forms[1:], " "], strict=False):
        start = len(sentence) - len(sentence[end:].lstrip())
        if not sentence.startswith(form, start) and (gap := _GAP.match(sentence, start)):
            start = gap.end()
        if sentence.startswith(form + following, start) and following != " ":
            found: int | None = start + len(form)  # the next token may be a vowel sign
        else:
            found = end_of(form, sentence, start)
        if found is None:
            raise _NotAlignedError(f"its text doesn't go on with {form!r} at character {start}")
        spans.append((start, end := found))
    return spans


def _inner_spans(token: str, words: Sequence[str]) -> list[Span]:
    """Where each word lies in its token.

    Words are matched from both ends. Those that joining has changed, as the ة of كلمة in كلمته,
    share what is left between; if nothing is, they take the whole token.
    """
    spans: dict[int, Span] = {}
    left, right, pending = 0, len(token), list(range(len(words))) if len(words) > 1 else []
    while pending and (end := end_of(words[pending[0]], token, left)):
        spans[pending.pop(0)] = (left, left := end)
    while pending:
        starts = range(right - 1, left - 1, -1)
        word = words[pending[-1]]
        start = next((i for i in starts if end_of(word, token[:right], i) == right), None)
        if start is None:
            break
        spans[pending.pop()], right = (start, right), start
    rest = (left, right) if left < right else (0, len(token))
    return [spans.get(index, rest) for index in range(len(words))]
