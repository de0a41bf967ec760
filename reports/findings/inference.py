"""Scores and gains, with their uncertainty."""

from dataclasses import dataclass

from wazn.reports.findings.common import Interval


@dataclass(frozen=True)
class Score:
    correct: int
    tested: int
    accuracy: float
    macro_f1: float
    macro_f1_interval: Interval


@dataclass(frozen=True)
class Gain:
    delta: float
    standard_error: float
    interval: Interval
    p_swap: float
    p_rank: float
    p_rank_floor: float
    detectable: float


@dataclass(frozen=True)
class Change:
    delta: float
    interval: Interval
    percentile_interval: Interval


@dataclass(frozen=True)
class ClassChange:
    label: str
    support: int
    precision: Change
    recall: Change
    f1: Change


@dataclass(frozen=True)
class Bootstrap:
    draws: int
    draws_missing_a_class: int
    macro_f1: Change
    accuracy: Change
    classes: list[ClassChange]


@dataclass(frozen=True)
class CrossCheck:
    accuracy_delta: float
    interval: Interval
    p_two_sided: float | None
