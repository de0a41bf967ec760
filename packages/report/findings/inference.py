"""Scores and gains, with their uncertainty."""

from dataclasses import dataclass

from wazn.packages.report.findings.common import Interval


@dataclass(frozen=True)
class Score:
    correct: int
    tested: int
    accuracy: float
    macro_f1: float
    macro_f1_interval: Interval


@dataclass(frozen=True)
class ThinClass:
    """A class so small that one of its test items moves macro-F1 by `step`."""

    label: str
    items: int
    step: float
    share_of_gain: float = 0.0
    """The part of Δ that comes from this class's own F1."""


@dataclass(frozen=True)
class Limits:
    """What sets the width of a gain's interval."""

    items: int
    groups: int
    sentences: int | None
    """None unless words of different groups share sentences."""
    freedom: float
    corrections: Interval
    """What widens the interval below and above, beyond t(`freedom`) standard errors."""
    allowance: float
    """The part of the squared standard error that stands for disagreements not yet seen."""
    control_share: float
    """The share of (t · SE)² that comes from the luck of drawing the controls."""
    thin_classes: list[ThinClass]


@dataclass(frozen=True)
class Gain:
    delta: float
    standard_error: float
    interval: Interval
    p_swap: float
    p_rank: float
    p_rank_floor: float
    detectable: float
    limits: Limits | None = None


@dataclass(frozen=True)
class Nearby:
    """A gain under the next `stronger` or `weaker` penalty than the one that was chosen."""

    penalty: str
    delta: float
    interval: Interval
    p_under_margin: float


@dataclass(frozen=True)
class Estimate:
    delta: float
    interval: Interval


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
