"""Say how two tables of values differ."""

import json
from collections.abc import Iterable
from typing import Any

from wazn.audit.reproduce.values import (
    Answers,
    Key,
    Row,
    Values,
    agree,
    content_at,
    is_name,
    kind_of,
)

_SHOWN = 300
_LISTED = 8


def describe(keys: Iterable[Key], stated: Values, ours: Values) -> list[str]:
    """A sentence for each value that differs, or for its whole row if one side lacks that."""
    sentences, listed = [], dict.fromkeys(keys)
    for key in listed:
        owners = (key[:length] for length in range(1, len(key)))
        if any(owner in listed and (owner in stated) != (owner in ours) for owner in owners):
            continue
        if key not in stated:
            row = f"{quote(ours, key[:2])} " if key[2:] and key[:2] in ours else ""
            sentences.append(f"{kind_of(key)} lacks what we get: {row}{quote(ours, key)}")
        elif key not in ours:
            if stated[key].content != []:
                place = stated[key].place
                sentences.append(f"{place} is not among what we get: {quote(stated, key)}")
        else:
            sentences.append(_contrast(*stated[key], ours[key].content))
    return sentences


def reordered(stated: Values, ours: Values) -> list[str]:
    """The lists whose shared rows stand in another order."""
    orders: list[dict[Key, list[Key]]] = [{}, {}]
    for order, values in zip(orders, (stated, ours), strict=True):
        for key in values:
            if isinstance(key[-1], Row) and key in stated and key in ours:
                order.setdefault(key[:-1], []).append(key)
    return [
        *dict.fromkeys(kind_of(key) for key, rows in orders[0].items() if rows != orders[1][key])
    ]


def summarise(keys: Iterable[Key]) -> str:
    """`layers (cka, compression), warnings`."""
    parts: dict[str, dict[str, None]] = {}
    for key in keys:
        top, *inner = kind_of(key).split(".")
        parts.setdefault(top, {}).update(dict.fromkeys(() if is_name(key) else inner[:1]))
    return ", ".join(
        f"{top} ({', '.join(inner)})" if 0 < len(inner) <= _LISTED else top
        for top, inner in parts.items()
    )


def _contrast(place: str, stated: Any, ours: Any) -> str:
    if isinstance(stated, Answers) and isinstance(ours, Answers):
        flips = sum(a != b for a, b in zip(stated.labels, ours.labels, strict=False))
        if flips:
            return f"{place} has {flips:,} predictions that are not those we get."
        place, stated, ours = f"{place}.penalty", stated.penalty, ours.penalty
    if isinstance(stated, list) and isinstance(ours, list) and len(stated) > 8:
        if len(stated) != len(ours):
            return f"{place} has {len(stated):,} entries, and we get {len(ours):,}."
        index = next((i for i in range(len(ours)) if not agree(stated[i], ours[i])), 0)
        place, stated, ours = f"{place}[{index}]", stated[index], ours[index]
    return f"{place} is {_show(stated)}, and we get {_show(ours)}."


def quote(values: Values, key: Key) -> str:
    """A value or, for a row, what it is about and any message of its own."""
    if not isinstance(row := key[-1], Row) or not row.names:
        return _show(values[key].content)
    about = ", ".join(f"{name} {value}" for name, value in json.loads(row.names).items())
    return _show(f"({about}) {content_at(values, (*key, 'message')) or ''}".strip())


def _show(content: Any) -> str:
    if isinstance(content, Answers):
        return "a probe's predictions"
    if isinstance(content, float):
        return f"{content:.7g}"
    text = f"[{', '.join(map(_show, content))}]" if isinstance(content, list) else str(content)
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}…"
