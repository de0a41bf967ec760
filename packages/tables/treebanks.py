"""Read CoNLL-U: a record for each word, with its place in its sentence and its head."""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import conllu
from conllu.exceptions import ParseException
from conllu.parser import DEFAULT_FIELDS

from wazn.packages.errors import InputError, first_few
from wazn.packages.spelling.alignment import Span
from wazn.packages.spelling.keys import strip_invisible
from wazn.packages.tables.treebank_spans import NotAlignedError, token_spans, word_spans

Record = tuple[int, dict[str, Any]]
Row = tuple[int, Any]
"""A line's number and its fields."""

_COLUMNS = re.compile(r"(?m)^#\s*global\.columns\s*=(.*)$")
_MOST_WORDS_IN_A_TOKEN = 20

log = logging.getLogger(__name__)


class _WithheldError(NotAlignedError):
    """A sentence's words have been replaced with underscores."""


def is_treebank(path: Path) -> bool:
    """Whether a file's name says that it holds CoNLL-U."""
    return path.suffix.lower() in (".conllu", ".conll", ".conllup")


def treebank_records(text: str, path: Path) -> Iterator[Record]:
    """Yield (line, record) for each syntactic word that has letters of its own in the text."""
    sentences = withheld = 0
    left_out: dict[int, str] = {}
    unwritten = []
    for number, (line, rows, metadata) in enumerate(_sentences(text, path), 1):
        sentences += bool(rows)
        try:
            for word_line, record in _words(rows, metadata, number):
                if "start" in record:
                    yield word_line, record
                else:
                    unwritten.append(f"{record['surface']} at line {word_line}")
        except NotAlignedError as error:
            left_out[line] = f"the sentence at line {line}: {error}"
            withheld += isinstance(error, _WithheldError)
        except (ValueError, TypeError) as error:
            raise InputError(f"{path}, the sentence at line {line}: {error}.") from error
    if withheld and withheld == sentences:
        raise InputError(
            f"The text of {path} is withheld: each word is an underscore. Some treebanks, such as "
            "UD Arabic-NYUAD, are distributed so. Merge the text in first, as their README says."
        )
    if left_out:
        first = left_out[min(left_out)]
        if len(left_out) == sentences:
            raise InputError(f"{path}, {first}.")
        log.warning(
            "%s: left out %s of %s sentences, whose text doesn't match their words (lines %s). "
            "For example, %s.",
            path, f"{len(left_out):,}", f"{sentences:,}", first_few(left_out), first,
        )  # fmt: skip
    if unwritten:
        log.warning(
            "%s: left out %s words that have no letters of their own in the text (%s).",
            path, f"{len(unwritten):,}", first_few(unwritten, 3),
        )  # fmt: skip


def _sentences(text: str, path: Path) -> Iterator[tuple[int, list[Row], Any]]:
    """Each sentence's first line, rows and comments. `global.columns` holds from there on."""
    line, done, fields = 1, 0, list(DEFAULT_FIELDS)
    for block in re.finditer(r"(?m)(?:^.*\S.*\n?)+", text):
        line, done = line + text.count("\n", done, block.start()), block.start()
        if named := _COLUMNS.search(block[0]):
            fields = named[1].lower().split()
            if not {"id", "form"} <= set(fields):
                raise InputError(f"{path}, line {line}: its `global.columns` lacks ID or FORM.")
        numbered = enumerate(block[0].split("\n"), line)
        rows = {place: row.strip() for place, row in numbered if row.strip()[:1] not in ("#", "")}
        for place, row in rows.items():
            if (count := len(row.split("\t"))) != len(fields):
                raise InputError(
                    f"{path}, line {place}: {count} tab-separated fields, not {len(fields)}."
                )
        try:
            # The library would also end a field at two spaces, and so shift the later ones.
            tidied = re.sub(r"(?m)^[ \t]*[^#\s].*", lambda r: re.sub(" +", " ", r[0]), block[0])
            sentence = conllu.parse(tidied, fields=fields)[0]
            yield line, list(zip(rows, sentence, strict=True)), sentence.metadata
        except (ParseException, ValueError, TypeError) as error:
            raise InputError(f"{path}, the sentence at line {line}: {error}.") from error


def _words(rows: Sequence[Row], metadata: Any, number: int) -> Iterator[Record]:
    """A word with no letters in the text gets no `start` and `end`. Empty nodes are skipped."""
    tokens = _tokens(rows)
    if tokens and all(token["form"] == "_" for token, _ in tokens):
        raise _WithheldError("its text is withheld")
    spaced = (t["form"] + ("" if _misc(t, "SpaceAfter") == "No" else " ") for t, _ in tokens)
    sentence, name = (metadata.get("text") or "".join(spaced)).strip(), metadata.get("sent_id")
    places = token_spans(sentence, [token["form"] for token, _ in tokens])
    labels = {word["id"]: _labels(word) for _, words in tokens for _, word in words}
    for (token, words), (start, end) in zip(tokens, places, strict=True):
        spans: list[Span | None] = [(0, end - start)]
        if not isinstance(token["id"], int):
            spans = word_spans(sentence[start:end], [_form(word) for _, word in words])
        for (line, word), span in zip(words, spans, strict=True):
            record = {"id": f"{name or number}:{word['id']}", **labels[word["id"]]}
            record["surface"] = word["form"] if word is token else _form(word)
            record |= {"sent_id": name} if name else {}
            record["sentence"] = sentence
            if span and strip_invisible(word["form"]):
                record |= {"start": start + span[0], "end": start + span[1]}
            record["head"] = word.get("head")
            yield line, record | _of_head(labels.get(word.get("head"), {}))


def _tokens(rows: Sequence[Row]) -> list[tuple[Any, list[Row]]]:
    """Each token of the text, with the words that it is made of."""
    tokens: list[tuple[Any, list[Row]]] = []
    covered = 0
    for line, row in rows:
        if not row["id"]:
            raise ValueError(f"the word at line {line} needs an ID, counted from 1")
        if isinstance(row["id"], int):
            if row["id"] > covered:
                tokens.append((row, []))
            tokens[-1][1].append((line, row))
        elif row["id"][1] == "-":
            first, _, covered = row["id"]
            if covered - first >= _MOST_WORDS_IN_A_TOKEN:
                raise ValueError(f"line {line} joins over {_MOST_WORDS_IN_A_TOKEN} words")
            tokens.append((row, []))
    return tokens


def _form(word: Any) -> str:
    """UD Hebrew marks with underscores where a word was cut off its neighbours."""
    return str(word["form"].strip("_") or word["form"])


def _misc(word: Any, key: str) -> str | None:
    return (word.get("misc") or {}).get(key)


def _labels(word: Any) -> dict[str, Any]:
    given = {"lemma": word.get("lemma"), "pos": word.get("upos"), "xpos": word.get("xpos")}
    given |= {"deprel": word.get("deprel"), "root": _misc(word, "Root")}
    return {
        "surface": _form(word),
        **{column: None if value == "_" else value for column, value in given.items()},
        "features": dict(word.get("feats") or {}),
    }


def _of_head(labels: dict[str, Any]) -> dict[str, Any]:
    flat = {name.lower(): value for name, value in labels.get("features", {}).items()} | labels
    return {f"head_{name}": value for name, value in flat.items() if name != "features"}
