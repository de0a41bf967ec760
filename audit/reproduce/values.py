"""Findings as one flat table of values, so that those of any kind can be compared.

A value's key names each row by what it is about rather than by its position. So a missing row is
one difference, and doesn't shift all the rows after it.
"""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from wazn.packages.report.findings import Findings, Predictions, Reads
from wazn.packages.report.records import as_json, inside

NAMING = (
    *("bundle", "target", "name", "k", "layer", "code", "id"),
    *("kind", "lexicality", "first", "second", "a", "b"),
)
"""The keys that say what a row is about."""

REFITTED = (Reads.LINEAR, Reads.WITH_TEXT)
"""The probes whose answers may differ where they are near ties."""


class Row(NamedTuple):
    """A step of a key that picks one entry of a list."""

    names: str
    occurrence: int


class Value(NamedTuple):
    """`place` is where it stands in report.json, as in `comparisons[0].delta`."""

    place: str
    content: Any


@dataclass(frozen=True)
class Answers:
    """The test predictions of a probe that is not simply on layers, such as a text baseline."""

    penalty: float
    labels: tuple[int, ...]


Key = tuple[str | Row, ...]
Values = dict[Key, Value]


def values_of(found: Findings) -> Values:
    """All of the findings but the answers of the probes on layers, which ties.py compares."""
    series: dict[str, Any] = {}
    document = as_json(replace(found, predictions=[]), series)
    document["predictions"] = [
        _outline(p) for stored in found.predictions for p in stored.by_fold()
    ]
    del document["environment"], document["method"]
    return _flatten(document, series)


def _flatten(document: Mapping[str, Any], series: Mapping[str, Any]) -> Values:
    """`series` has the fields that the document omits, by their places."""
    omitted: dict[str, dict[str, Any]] = {}
    for place, content in series.items():
        owner, _, name = place.rpartition(".")
        omitted.setdefault(owner, {})[name] = content

    def walk(key: Key, place: str, content: Any) -> Iterator[tuple[Key, Value]]:
        if isinstance(content, dict):
            for name, member in (content | omitted.get(place, {})).items():
                yield from walk((*key, name), inside(place, name), member)
        elif isinstance(content, list) and any(isinstance(m, dict | list) for m in content):
            seen: Counter[str] = Counter()
            for index, member in enumerate(content):
                seen[names := _names(member)] += 1
                row, row_place = (*key, Row(names, seen[names])), f"{place}[{index}]"
                if isinstance(member, dict):
                    yield row, Value(row_place, names)
                yield from walk(row, row_place, member)
        else:
            yield key, Value(place, content)

    return dict(walk((), "", dict(document)))


def content_at(values: Values, key: Key) -> Any:
    """An empty list stands for a value that isn't there, as a list with no rows leaves none."""
    return values[key].content if key in values else []


def kind_of(key: Key) -> str:
    """`comparisons.delta`, for that value of every row."""
    return ".".join(step for step in key if isinstance(step, str))


def is_name(key: Key) -> bool:
    """Whether the value only says that a row is there, or what it is about."""
    return isinstance(key[-1], Row) or key[-1] in (*NAMING, "position")


def agree(stated: Any, ours: Any, relative: float = 1e-6, absolute: float = 1e-7) -> bool:
    """By default, equal but for the float32 sums that another processor adds in another order."""
    if isinstance(stated, list) and isinstance(ours, list):
        pairs = zip(stated, ours, strict=True)
        return len(stated) == len(ours) and all(agree(*p, relative, absolute) for p in pairs)
    if isinstance(stated, float) and isinstance(ours, float):
        return math.isclose(stated, ours, rel_tol=relative, abs_tol=absolute)
    return bool(stated == ours)


def _names(row: Any) -> str:
    named = {name: row[name] for name in NAMING if name in row} if isinstance(row, dict) else {}
    return json.dumps(named, ensure_ascii=False) if named else ""


def _outline(stored: Predictions) -> dict[str, Any]:
    penalties: dict[str, set[float]] = {}
    answers = {}
    for name, labels in zip(stored.names, stored.probes.values(), strict=True):
        penalty = stored.alphas.get(name) or stored.cs.get(name, 1.0)
        if stored.view and name.reads in REFITTED:
            penalties.setdefault(f"{name.reads}, K = {len(name.layers)}", set()).add(penalty)
        else:
            answers[name] = Answers(penalty, tuple(labels.tolist()))
    evidence = as_json(stored.evidence) or {}
    (measured,) = evidence.pop("folds", None) or [{}]
    return {
        **stored.source,
        "bundle": stored.bundle,
        "target": stored.target,
        "position": stored.position,
        "items": as_json(stored.items),
        "classes": list(stored.classes),
        "truth": stored.truth.tolist(),
        "contests": as_json(stored.contests),
        "refitted": sorted(stored.probes.keys() - answers.keys()),
        "penalties": {size: sorted(used) for size, used in penalties.items()},
        "answers": answers,
        "bits": {name: costs.tolist() for name, costs in stored.bits.items()},
        "evidence": evidence,
        "own_split": evidence.pop("own_split", None),
        "split": measured.pop("split", None),
        "measured": measured,
    }
