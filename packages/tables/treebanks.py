"""Read CoNLL-U: a record for each word, with its place in its sentence."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import conllu
from conllu.exceptions import ParseException

from wazn.packages.errors import InputError

Span = tuple[int, int]


def treebank_records(text: str, path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield (line, record) for each syntactic word. Empty nodes have no text, and are skipped."""
    line, done = 1, 0
    for number, block in enumerate(re.finditer(r"(?m)(?:^.*\S.*\n?)+", text), 1):
        line, done = line + text.count("\n", done, block.start()), block.start()
        rows = [
            (line + i, row)
            for i, row in enumerate(block[0].split("\n"))
            if row.strip()[:1] not in ("#", "")
        ]
        for own, row in rows:
            if (count := len(row.strip().split("\t"))) != 10:
                raise InputError(f"{path}, line {own}: {count} tab-separated fields, not 10.")
        try:
            sentence = conllu.parse(block[0])[0]
            pairs = [(own, token) for (own, _), token in zip(rows, sentence, strict=True)]
            yield from _words(pairs, sentence.metadata, number)
        except (ParseException, ValueError, TypeError) as error:
            raise InputError(f"{path}, the sentence at line {line}: {error}.") from error


def _words(
    rows: Sequence[tuple[int, Any]], metadata: Any, number: int
) -> Iterator[tuple[int, dict[str, Any]]]:
    # Each token of the text, with the words that it is made of.
    tokens: list[tuple[Any, list[tuple[int, Any]]]] = []
    covered = 0
    for line, row in rows:
        if isinstance(row["id"], int):
            if row["id"] > covered:
                tokens.append((row, []))
            tokens[-1][1].append((line, row))
        elif row["id"][1] == "-":
            tokens.append((row, []))
            covered = row["id"][2]
    spaced = (t["form"] + " " * ((t["misc"] or {}).get("SpaceAfter") != "No") for t, _ in tokens)
    sentence, end = (metadata.get("text") or "".join(spaced)).strip(), 0
    for token, words in tokens:
        start = len(sentence) - len(sentence[end:].lstrip())
        if not sentence.startswith(token["form"], start):
            raise ValueError(f"its text doesn't go on with {token['form']!r} at character {start}")
        end = start + len(token["form"])
        spans = _inner_spans(token["form"], [word["form"] for _, word in words])
        for (line, word), span in zip(words, spans, strict=True):
            given = {"lemma": word["lemma"], "pos": word["upos"], "xpos": word["xpos"]}
            given |= {"deprel": word["deprel"], "root": (word["misc"] or {}).get("Root")}
            yield line, {
                "id": f"{metadata.get('sent_id') or number}:{word['id']}",
                "surface": word["form"],
                **{name: None if value == "_" else value for name, value in given.items()},
                "features": dict(word["feats"] or {}),
                "sentence": sentence,
                "start": start + span[0],
                "end": start + span[1],
            }  # fmt: skip


def _inner_spans(token: str, words: Sequence[str]) -> list[Span]:
    """Where each word lies in its token.

    Words are matched from both ends. Those that joining has changed, as the ة of كلمة in كلمته,
    share what is left between; if nothing is, they take the whole token.
    """
    spans: dict[int, Span] = {}
    left, right, pending = 0, len(token), list(range(len(words)))
    while pending and token.startswith(words[pending[0]], left, right):
        spans[pending[0]] = (left, left := left + len(words[pending[0]]))
        pending.pop(0)
    while pending and token.endswith(words[pending[-1]], left, right):
        spans[pending[-1]] = (right - len(words[pending[-1]]), right)
        right = spans[pending.pop()][0]
    rest = (left, right) if left < right else (0, len(token))
    return [spans.get(index, rest) for index in range(len(words))]
