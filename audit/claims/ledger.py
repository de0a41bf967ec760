"""Write down the outcome of a check."""

from dataclasses import replace
from typing import Any

from wazn.audit.claims.printed import Printed
from wazn.packages.report.findings import Check


def decided(name: str, published: Any, computed: Any, holds: bool, reason: str) -> Check:
    """A check that holds or fails."""
    return _with_digits(Check(name, published, computed, "holds" if holds else "fails", reason))


def unchecked(name: str, published: Any, reason: str, computed: Any = None) -> Check:
    """A check that can't be made, with whatever could be computed."""
    return _with_digits(Check(name, published, computed, "unchecked", reason))


def extent(low: float, high: float) -> float | list[float]:
    """A computed figure: one value, or [low, high]."""
    low, high = round(float(low), 6), round(float(high), 6)
    return low if low == high else [low, high]


def _with_digits(check: Check) -> Check:
    if not isinstance(check.published, Printed):
        return check
    return replace(check, published=float(check.published), printed=str(check.published))
