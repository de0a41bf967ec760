"""Dataclasses to JSON and back, by their type hints and their INLINE and OMIT marks.

A *place* names a value, as in `comparisons[0].controls.scores`. The fields marked OMIT, which are
long series that only figures need, are kept apart from the rest, by their places.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, Field, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter, ValidationError

from wazn.packages.errors import InputError
from wazn.packages.report.findings.common import INLINE, OMIT

_hints = cache(get_type_hints)
_adapter = cache(TypeAdapter)


def as_json(value: Any, omitted: dict[str, Any] | None = None, place: str = "") -> Any:
    """Findings, or any part of them, as report.json holds them. `omitted` gains the rest."""
    if isinstance(value, list | tuple):
        return [as_json(member, omitted, f"{place}[{i}]") for i, member in enumerate(value)]
    if isinstance(value, Mapping):
        return {key: as_json(value[key], omitted, inside(place, key)) for key in value}
    if not is_dataclass(value):
        return value
    plain: dict[str, Any] = {}
    for field in fields(value):
        part, part_place = getattr(value, field.name), inside(place, field.name)
        if field.metadata == INLINE:
            plain |= as_json(part, omitted, place) or {}
        elif field.metadata != OMIT:
            plain[field.name] = as_json(part, omitted, part_place)
        elif omitted is not None and part:
            omitted[part_place] = as_json(part)
    return plain


def from_json(kind: Any, value: Any, omitted: Mapping[str, Any], place: str = "") -> Any:
    """The inverse of `as_json`, for a value of the type `kind`. An error names the place."""
    if not _holds_records(kind):
        return _plain_value(kind, value, place)
    origin, members = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return None if value is None else from_json(_required(kind), value, omitted, place)
    if origin in (list, tuple, Sequence):
        if not isinstance(value, list):
            raise InputError(f"{place} should be a list.")
        kinds = members if origin is tuple and ... not in members else members[:1] * len(value)
        if len(kinds) != len(value):
            raise InputError(f"{place} should have {len(kinds)} entries.")
        parts = [from_json(kinds[i], v, omitted, f"{place}[{i}]") for i, v in enumerate(value)]
        return tuple(parts) if origin is tuple else parts
    if not isinstance(value, dict):
        raise InputError(f"{place} should be an object.")
    if origin in (dict, Mapping):
        return {
            key: from_json(members[1], value[key], omitted, inside(place, key)) for key in value
        }
    return _record(kind, value, omitted, place)


def inside(place: str, key: object) -> str:
    """The place of an object's key."""
    return f"{place}.{key}" if place else str(key)


def _record(kind: Any, value: Mapping[str, Any], omitted: Mapping[str, Any], place: str) -> Any:
    given = {}
    for field in fields(kind):
        hint, part_place = _hints(kind)[field.name], inside(place, field.name)
        if field.metadata == INLINE:
            if hint is _required(hint) or _keys(_required(hint)) & value.keys():
                given[field.name] = _record(_required(hint), value, omitted, place)
            else:
                given[field.name] = None
        elif field.metadata == OMIT:
            if part_place in omitted or not _has_default(field):
                given[field.name] = from_json(hint, omitted.get(part_place, []), {}, part_place)
        elif field.name in value:
            given[field.name] = from_json(hint, value[field.name], omitted, part_place)
        elif not _has_default(field):
            raise InputError(f"{part_place} is missing.")
    return kind(**given)


def _plain_value(kind: Any, value: Any, place: str) -> Any:
    try:
        # Read as JSON, a list may be a tuple, though strictness keeps "1" from being a number.
        return _adapter(kind).validate_json(json.dumps(value, allow_nan=False), strict=True)
    except ValidationError as error:
        fault = error.errors()[0]
        indices = "".join(f"[{step}]" for step in fault["loc"] if isinstance(step, int))
        cause = fault["msg"].removeprefix("Input ").replace("Field required", "is missing")
        raise InputError(f"{place}{indices} {cause}.") from error
    except ValueError as error:
        raise InputError(f"{place} should hold only finite numbers.") from error


@cache
def _holds_records(kind: Any) -> bool:
    return is_dataclass(kind) or any(map(_holds_records, get_args(kind)))


def _required(kind: Any) -> Any:
    """`Quality` for `Quality | None`."""
    if get_origin(kind) not in (Union, UnionType):
        return kind
    (member,) = set(get_args(kind)) - {NoneType}
    return member


def _keys(kind: Any) -> set[str]:
    """The keys that a dataclass has in JSON."""
    keys: set[str] = set()
    for field in fields(kind):
        inline = field.metadata == INLINE
        keys |= _keys(_required(_hints(kind)[field.name])) if inline else {field.name}
    return keys


def _has_default(field: Field[Any]) -> bool:
    return field.default is not MISSING or field.default_factory is not MISSING
