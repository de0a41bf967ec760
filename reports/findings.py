"""What an audit finds. Scores and differences are fractions; docs/report.md defines each field."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Interval = tuple[float, float]

INLINE = {"json": "inline"}
"""Marks a part whose own fields stand among its owner's in report.json."""
OMIT = {"json": "omit"}
"""Marks a field that report.json leaves out."""


@dataclass(frozen=True)
class About:
    """The bundle and label column that a finding concerns."""

    bundle: str
    target: str


@dataclass(frozen=True)
class Score:
    correct: int
    tested: int
    accuracy: float
    macro_f1: float
    macro_f1_interval: Interval


@dataclass(frozen=True)
class Quality:
    chance_macro_f1: float
    p_chance: float
    compression: float
    selectivity: float | None


@dataclass(frozen=True)
class Sample(About):
    train: int
    dev: int
    test: int
    test_prompts: int
    test_groups: int
    effective_test_items: float
    test_words_in_train: float


@dataclass(frozen=True)
class Layer(About):
    layer: int
    dev_macro_f1: float
    separation: float
    cka: float
    score: Score = field(metadata=INLINE)
    quality: Quality = field(metadata=INLINE)


@dataclass(frozen=True)
class Baseline(About):
    name: str
    score: Score = field(metadata=INLINE)


@dataclass(frozen=True)
class Selection:
    """What was selected: `k` layers, or a `system` of another tool."""

    k: int | None
    layers: tuple[int, ...]
    tied_layers: tuple[int, ...] = ()
    alpha: float | None = None
    quality: Quality | None = field(default=None, metadata=INLINE)
    system: str | None = None


@dataclass(frozen=True)
class Controls:
    count: int
    exhaustive: bool
    mean_accuracy: float
    mean_macro_f1: float
    scores: list[float] = field(metadata=OMIT, repr=False)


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


@dataclass(frozen=True)
class Comparison(About):
    selection: Selection = field(metadata=INLINE)
    score: Score = field(metadata=INLINE)
    controls: Controls
    gain: Gain = field(metadata=INLINE)
    bootstrap: Bootstrap
    cross_check: CrossCheck
    p_holm: float = 1.0
    verdict: str = "inconclusive"


@dataclass(frozen=True)
class Rival(About):
    """A baseline or another choice of layers. `delta` is the selected group's lead over it."""

    k: int
    name: str
    layers: tuple[int, ...]
    score: Score = field(metadata=INLINE)
    delta: float
    interval: Interval
    p_swap: float


@dataclass(frozen=True)
class Resplits(About):
    k: int
    deltas: list[float]
    selected: list[tuple[int, ...]]
    delta: float
    interval: Interval
    layer_shares: list[float]
    overlap: float
    overlap_by_chance: float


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


@dataclass(frozen=True)
class Notice:
    code: str
    message: str
    bundle: str | None = None
    target: str | None = None


@dataclass(frozen=True)
class Check:
    """A published number beside ours. Both are in the paper's own units."""

    id: str
    published: Any
    computed: Any
    status: Literal["holds", "fails", "unchecked"]
    reason: str


@dataclass(frozen=True)
class Predictions(About):
    """Every probe's answers on the test items, as indices into `classes`."""

    items: Mapping[str, Sequence[str]]
    classes: Sequence[str]
    truth: NDArray[np.integer[Any]]
    probes: Mapping[str, NDArray[np.integer[Any]]]
    contests: Sequence[Sequence[str]]
    """For each comparison, the selected probe and then its controls."""
    source: Mapping[str, str] = field(default_factory=dict)
    """Which states and items were probed: `view`, and in a study `kind` and `lexicality`."""
    alphas: Mapping[str, float] = field(default_factory=dict)
    """The penalty of each ridge probe."""


@dataclass
class Findings:
    """All that goes into one report."""

    paper: str | None = None
    pilot: Pilot | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    bundles: list[dict[str, Any]] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    layers: list[Layer] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    baselines: list[Baseline] = field(default_factory=list)
    rivals: list[Rival] = field(default_factory=list)
    resplits: list[Resplits] = field(default_factory=list)
    curves: list[StudyCurve] = field(default_factory=list)
    entanglement: list[Entanglement] = field(default_factory=list)
    behaviour: list[Behaviour] = field(default_factory=list)
    similarities: list[Similarity] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    predictions: list[Predictions] = field(default_factory=list, metadata=OMIT, repr=False)

    def extend(self, other: "Findings") -> None:
        """Append all of another's lists to ours."""
        for one in fields(self):
            if isinstance(own := getattr(self, one.name), list):
                own += getattr(other, one.name)
