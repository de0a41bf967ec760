"""Read tables from the files that people keep them in."""

import csv
import io
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from wazn.packages.errors import InputError
from wazn.packages.table import Table

MAX_BYTES = 1 << 30
MAX_COLUMNS = 5_000

Records = Iterator[tuple[int, Mapping[str, Any]]]


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    """A UTF-8 file's text, with or without a byte-order mark."""
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path} is over the limit of {max_bytes >> 20:,} MiB.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8."
        ) from error


def read_table(path: Path) -> Table:
    """Read JSON Lines, a JSON array of objects, or delimited text with a header.

    Column names are lower-cased and cells are trimmed. The members of a nested object become
    columns of their own: `features.gender` is called `gender` if that name is free.
    """
    text = read_text(path)
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes, so it is not UTF-8 text. Save it as UTF-8.")
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    reader = _json_records if is_json or text.lstrip().startswith("{") else _delimited_records
    lines, rows = [], []
    for line, record in reader(text, path):
        row = _flatten(record, f"{path}, line {line}")
        if any(row.values()):
            lines.append(line)
            rows.append(row)
    if not rows:
        raise InputError(f"{path} has no rows.")
    names = list(dict.fromkeys(name for row in rows for name in row))
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{path} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}.")
    leaves = Counter(name[-1] for name in names)
    columns = {
        name[-1] if leaves[name[-1]] == 1 else ".".join(name): [row.get(name, "") for row in rows]
        for name in names
    }
    return Table(columns, str(path), lines)


def _flatten(
    record: Mapping[str, Any], place: str, parents: tuple[str, ...] = ()
) -> dict[tuple[str, ...], str]:
    row: dict[tuple[str, ...], str] = {}
    for key, value in record.items():
        name = (*parents, key.strip().lower())
        if name in row:
            raise InputError(f"{place}: the column {name[-1]!r} is there twice.")
        if isinstance(value, dict):
            row |= _flatten(value, place, name)
        elif isinstance(value, str) or value is None:
            row[name] = (value or "").strip()
        else:
            row[name] = json.dumps(value, ensure_ascii=False)
    return row


def _json_records(text: str, path: Path) -> Records:
    """Any run of objects or arrays of objects, so that a record may span lines."""
    decoder, start, line = json.JSONDecoder(parse_constant=lambda _: None), 0, 1
    while True:
        begin = start
        while begin < len(text) and (text[begin].isspace() or text[begin] in "[],"):
            begin += 1
        if begin == len(text):
            return
        line += text.count("\n", start, begin)
        try:
            record, start = decoder.raw_decode(text, begin)
            json.dumps(record, ensure_ascii=False).encode()  # half a surrogate pair fails here
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: not JSON: {error.msg}.") from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {line}: not usable JSON: {error}.") from error
        if not isinstance(record, dict):
            raise InputError(f"{path}, line {line}: expected an object with a key for each column.")
        yield line, record
        line += text.count("\n", begin, start)


def _delimited_records(text: str, path: Path) -> Records:
    delimiter = max(",\t;|", key=lambda mark: _usual_width(text, mark))
    width = _usual_width(text, delimiter)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    header: list[str] = []
    try:
        for cells in reader:
            place = f"{path}, line {reader.line_num}"
            if not header:
                # Titles above the header fill fewer cells than the rows do. pandas leaves the
                # first name empty.
                if _filled(cells) and 1 + _filled(cells[1:]) >= width:
                    header = [cell.strip().lower() for cell in cells]
                    if twice := [n for n, count in Counter(header).items() if n and count > 1]:
                        raise InputError(f"{place}: the column {twice[0]!r} is there twice.")
            elif _filled(cells[len(header) :]):
                raise InputError(f"{place}: {len(cells)} cells under {len(header)} column names.")
            elif [cell.strip().lower() for cell in cells] != header:
                yield reader.line_num, {n: c for n, c in zip(header, cells, strict=False) if n}
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}.") from error


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _usual_width(text: str, delimiter: str) -> int:
    """How many cells most of the first rows fill, were this the delimiter."""
    rows = csv.reader(text[:50_000].split("\n")[:200], delimiter=delimiter)
    widths = Counter(width for row in rows if (width := _filled(row)))
    return max(widths, key=lambda width: (widths[width], width), default=1)
