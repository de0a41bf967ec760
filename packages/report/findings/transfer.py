"""How probes fare on another kind of item than they were trained on."""

from dataclasses import dataclass

from wazn.packages.report.findings.common import About, Interval
from wazn.packages.report.findings.inference import Score


@dataclass(frozen=True)
class Drop:
    """One probe's test scores on its own kind of item and on the other, and their difference."""

    at_home: Score
    away: Score
    drop: float
    interval: Interval


@dataclass(frozen=True)
class Transfer(About):
    trained_on: str
    tested_on: str
    site: str
    left_out: int
    layer: int
    """The best on dev."""
    by_layer: list[Drop]
    text: Drop | None
