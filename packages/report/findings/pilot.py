"""Findings of a LoRA pilot."""

from dataclasses import dataclass, field
from typing import Any

from wazn.packages.report.findings.common import OMIT


@dataclass(frozen=True)
class Condition:
    name: str
    role: str
    layers: tuple[int, ...]
    frozen_score: float | None
    accuracy: float
    macro_f1: float
    macro_f1_by_seed: list[float]
    class_f1: dict[str, float]
    train_losses: list[float] = field(metadata=OMIT, repr=False)


@dataclass(frozen=True)
class Pilot:
    """A LoRA pilot, by its own declared rule."""

    plan_digest: str
    model: str
    our_choices: list[str]
    rule: dict[str, Any]
    rule_met: bool
    above_mean: bool
    wins: int
    controls: int
    false_positive_rate: float
    conditions: list[Condition]
    rank_correlation: float | None
    p_rank_correlation: float | None
