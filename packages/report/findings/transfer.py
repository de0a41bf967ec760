"""How probes fare on another kind of item than they were trained on."""

from dataclasses import dataclass

from wazn.packages.report.findings.common import About, Interval
from wazn.packages.report.findings.inference import Estimate, Score
from wazn.packages.report.findings.verdicts import ContrastVerdict


@dataclass(frozen=True)
class Drop:
    """One probe's test scores on its own kind of item and on the other, at one mix of classes."""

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
    best: Drop | None = None
    """That of the layer that each fold chose. The earlier methods have none of these last four."""
    verdict: ContrastVerdict | None = None
    """On the other kind of item against the probe's own."""
    beyond_text: Estimate | None = None
    """The probe's drop less the text's."""
    uncompared: tuple[str, ...] = ()
    """The classes that one side lacks, or has too few of."""
