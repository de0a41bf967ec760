"""What an audit finds, with scores as fractions. docs/reference/report.md defines each field."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from wazn.packages.report.findings.beyond_text import BeyondText, LayerGain
from wazn.packages.report.findings.common import ALPHA, INLINE, OMIT, About, Interval
from wazn.packages.report.findings.contrast import Contender, Contrast, Peak
from wazn.packages.report.findings.evidence import BASELINES, Evidence, Fold, Purpose, Role
from wazn.packages.report.findings.inference import (
    Bootstrap,
    Change,
    ClassChange,
    CrossCheck,
    Estimate,
    Gain,
    Nearby,
    Score,
)
from wazn.packages.report.findings.patching import (
    DirectionPoint,
    ErasurePoint,
    HandOver,
    PatchEffect,
    PatchTest,
    SlotPoint,
    Testability,
)
from wazn.packages.report.findings.pilot import Condition, Pilot
from wazn.packages.report.findings.predictions import Predictions
from wazn.packages.report.findings.probe_names import LayerSet, ProbeName, Reads
from wazn.packages.report.findings.probes import (
    AccuracyByTokens,
    Baseline,
    BestLayer,
    Breakdown,
    Check,
    Comparison,
    Controls,
    Embeddings,
    Layer,
    Notice,
    Quality,
    Resplits,
    Rival,
    Sample,
    Selection,
    Unscored,
)
from wazn.packages.report.findings.scoring import Preference, ScoredPairs, ScoredWug, WugResult
from wazn.packages.report.findings.study import (
    Behaviour,
    CurvePoint,
    Entanglement,
    Erasure,
    FollowUp,
    Similarity,
    StudyCurve,
)
from wazn.packages.report.findings.transfer import Drop, Transfer
from wazn.packages.report.findings.verdicts import ContrastVerdict, Verdict

__all__ = [
    "ALPHA",
    "BASELINES",
    "INLINE",
    "METHOD",
    "OMIT",
    "About",
    "AccuracyByTokens",
    "Baseline",
    "Behaviour",
    "BestLayer",
    "BeyondText",
    "Bootstrap",
    "Breakdown",
    "Change",
    "Check",
    "ClassChange",
    "Command",
    "Comparison",
    "Condition",
    "Contender",
    "Contrast",
    "ContrastVerdict",
    "Controls",
    "CrossCheck",
    "CurvePoint",
    "Drop",
    "Embeddings",
    "Entanglement",
    "Erasure",
    "Estimate",
    "Evidence",
    "Findings",
    "Fold",
    "FollowUp",
    "Gain",
    "Interval",
    "Layer",
    "LayerGain",
    "LayerSet",
    "Nearby",
    "Notice",
    "Peak",
    "Pilot",
    "Predictions",
    "ProbeName",
    "Purpose",
    "Quality",
    "Reads",
    "Resplits",
    "Rival",
    "Role",
    "Sample",
    "Score",
    "Selection",
    "Similarity",
    "StudyCurve",
    "Transfer",
    "Unscored",
    "Verdict",
]

METHOD = 3
"""Goes up whenever the same bundle and settings come to give other findings, or other files."""


class Command(StrEnum):
    """The subcommands of `audit` that write a report."""

    RUN = "run"
    CONTRAST = "contrast"
    CLAIMS = "claims"
    COMPARE = "compare"
    ADAPT = "adapt"


@dataclass
class Findings:
    """All that goes into one report."""

    method: int = METHOD
    command: Command = Command.RUN
    environment: dict[str, str] = field(default_factory=dict)
    paper: str | None = None
    pilot: Pilot | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    bundles: list[dict[str, Any]] = field(default_factory=list)
    beyond_text: list[BeyondText] = field(default_factory=list)
    beyond_text_by_layer: list[LayerGain] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    unscored: list[Unscored] = field(default_factory=list)
    best_layers: list[BestLayer] = field(default_factory=list)
    layers: list[Layer] = field(default_factory=list)
    peaks: list[Peak] = field(default_factory=list)
    embeddings: list[Embeddings] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    conditions: list[Contender] = field(default_factory=list)
    contrasts: list[Contrast] = field(default_factory=list)
    baselines: list[Baseline] = field(default_factory=list)
    rivals: list[Rival] = field(default_factory=list)
    resplits: list[Resplits] = field(default_factory=list)
    transfer: list[Transfer] = field(default_factory=list)
    breakdown: list[Breakdown] = field(default_factory=list)
    accuracy_by_tokens: list[AccuracyByTokens] = field(default_factory=list)
    curves: list[StudyCurve] = field(default_factory=list)
    entanglement: list[Entanglement] = field(default_factory=list)
    behaviour: list[Behaviour] = field(default_factory=list)
    similarities: list[Similarity] = field(default_factory=list)
    preferences: list[Preference] = field(default_factory=list)
    wug: list[WugResult] = field(default_factory=list)
    scored_pairs: list[ScoredPairs] = field(default_factory=list, repr=False)
    scored_wug: list[ScoredWug] = field(default_factory=list, repr=False)
    patching: list[PatchEffect] = field(default_factory=list)
    patching_preferences: list[Testability] = field(default_factory=list)
    patching_hand_overs: list[HandOver] = field(default_factory=list)
    patching_slots: list[SlotPoint] = field(default_factory=list)
    patching_erasures: list[ErasurePoint] = field(default_factory=list)
    directions: list[DirectionPoint] = field(default_factory=list)
    patching_tests: list[PatchTest] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    predictions: list[Predictions] = field(default_factory=list, metadata=OMIT, repr=False)

    def extend(self, other: Findings) -> None:
        """Append all of another's lists to ours."""
        for name, rows in self._lists().items():
            rows += getattr(other, name)

    def at(self, position: str | None) -> Findings:
        """A copy whose findings name the position of their states."""
        placed: dict[str, Any] = {
            name: [replace(row, position=position) for row in rows]
            for name, rows in self._lists().items()
        }
        return replace(self, **placed)

    def _lists(self) -> dict[str, list[Any]]:
        return {name: rows for name, rows in vars(self).items() if isinstance(rows, list)}
