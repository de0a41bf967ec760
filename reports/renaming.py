"""Give labels and systems the names that the user chose. What a report stores keeps its own."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from wazn.packages.report.findings import (
    Breakdown,
    ClassChange,
    Command,
    Condition,
    Contender,
    Contrast,
    Findings,
    Predictions,
    Selection,
    Transfer,
    Unscored,
)
from wazn.packages.report.findings.inference import ThinClass
from wazn.packages.report.findings.scoring import Preference, WugResult
from wazn.packages.report.records import from_json

_LABELS: dict[type, tuple[str, ...]] = {
    Breakdown: ("column", "value"),
    ClassChange: ("label",),
    Condition: ("class_f1",),
    Predictions: ("classes",),
    Preference: ("condition",),
    ThinClass: ("label",),
    Transfer: ("uncompared",),
    Unscored: ("rare", "untested"),
    WugResult: ("pattern",),
}
"""The fields that hold a label, a list of them, or a table by them."""
_WITH_SYSTEMS = _LABELS | {
    Contender: ("name",),
    Contrast: ("a", "b"),
    Predictions: ("classes", "probes", "contests"),
    Selection: ("system",),
}


def given_names(found: Findings) -> dict[str, str]:
    """The setting `names`, which earlier reports lack."""
    names: dict[str, str] = from_json(
        dict[str, str], found.settings.get("names", {}), {}, "settings.names"
    )
    return names


def labels_of(found: Findings) -> set[str]:
    """Its classes, conditions, patterns and other tools' systems."""
    labels = {label for stored in found.predictions for label in stored.classes}
    labels |= {text for row in found.breakdown for text in (row.column, row.value)}
    labels |= {row.condition for row in found.preferences if row.condition}
    labels |= {row.pattern for row in found.wug}
    if found.command is Command.COMPARE:
        labels |= {system for stored in found.predictions for system in stored.probes}
    return labels


def named_by(key: str, among: Collection[str]) -> list[str]:
    """A name may be typed in another letter case, unless that is a name of its own."""
    return [key] if key in among else [n for n in sorted(among) if n.casefold() == key.casefold()]


def display_names(given: Mapping[str, str], among: Collection[str]) -> dict[str, str]:
    """Those that are renamed. Two that would look alike also show their own names."""
    new = {name: shown for key, shown in given.items() for name in named_by(key, among)}
    uses = Counter(new.get(name, name) for name in among)
    return {name: f"{shown} ({name})" if uses[shown] > 1 else shown for name, shown in new.items()}


def relabelled(found: Findings, shown: Mapping[str, str]) -> Findings:
    """A copy for display, in which each of these labels has its new name."""
    holders = _WITH_SYSTEMS if found.command is Command.COMPARE else _LABELS

    def renamed(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {renamed(label): entry for label, entry in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(renamed, value))
        return shown.get(value, value)

    def within(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(within, value))
        if not is_dataclass(value) or isinstance(value, type):
            return value
        own = holders.get(type(value), ())
        changed = {
            field.name: (renamed if field.name in own else within)(getattr(value, field.name))
            for field in fields(value)
        }
        return replace(value, **changed)

    if not shown:
        return found
    copy: Findings = within(found)
    if found.command is Command.COMPARE:
        copy.settings = found.settings | {"controls": renamed(found.settings["controls"])}
    return copy
