"""Findings of the root-and-pattern study."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from wazn.packages.report.findings.common import INLINE, About, Interval
from wazn.packages.report.findings.inference import Score


@dataclass(frozen=True)
class CurvePoint:
    layer: int
    dev_macro_f1: float
    score: Score = field(metadata=INLINE)
    chance_macro_f1: float
    p_chance: float


@dataclass(frozen=True)
class FollowUp:
    """A non-linear probe on a layer where the linear one is at chance."""

    layer: int
    score: Score = field(metadata=INLINE)
    p_chance: float


@dataclass(frozen=True)
class StudyCurve(About):
    """One question of the study, asked of every layer at one site."""

    kind: str
    lexicality: str
    site: str
    held_out: str
    classes: int
    text_macro_f1: float
    peak_layer: int
    points: list[CurvePoint]
    follow_ups: list[FollowUp]


def best_curve(
    curves: Sequence[StudyCurve], bundle: str, target: str, kind: str
) -> StudyCurve | None:
    """A question's curve for the study's main roots, at the site that is best on dev."""
    asked = [c for c in curves if (c.bundle, c.target, c.kind) == (bundle, target, kind)]
    return max(
        (curve for curve in asked if curve.lexicality == asked[0].lexicality),
        key=lambda curve: curve.points[curve.peak_layer].dev_macro_f1,
        default=None,
    )


@dataclass(frozen=True)
class Erasure:
    """A probe as it is, without the other label's subspace, and without an arbitrary one."""

    intact: Score
    erased: Score
    control: Score


@dataclass(frozen=True)
class Entanglement:
    bundle: str
    site: str
    layer: int
    angles: list[float]
    overlap: float
    null_interval: Interval
    p_above: float
    p_below: float
    root: Erasure
    pattern: Erasure


@dataclass(frozen=True)
class Behaviour:
    """A mean over items, or with the lexicality `real − nonce` a difference of two."""

    bundle: str
    kind: str
    lexicality: str
    pattern: str | None
    measure: str
    items: int
    value: float
    interval: Interval


@dataclass(frozen=True)
class Similarity:
    """CKA between two bundles' states, [first's site, second's site] in the order of depth."""

    first: str
    second: str
    items: int
    cka: list[list[float]]
    null_maximum: float
