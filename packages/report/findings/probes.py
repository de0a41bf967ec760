"""Findings about probes, their comparisons and a paper's numbers."""

from dataclasses import dataclass, field
from typing import Any, Literal

from wazn.packages.report.findings.common import INLINE, OMIT, About, Interval
from wazn.packages.report.findings.inference import (
    Bootstrap,
    CrossCheck,
    Estimate,
    Gain,
    Nearby,
    Score,
)
from wazn.packages.report.findings.verdicts import Verdict


@dataclass(frozen=True)
class Quality:
    chance_macro_f1: float
    p_chance: float
    compression: float | None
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
    held_out: tuple[str, ...] = ()
    """What is new in test, such as `root` and `sentence`."""
    folds: int = 1
    """With several, `train` and `dev` are a fold's on average, and `test` is their total."""


@dataclass(frozen=True)
class Unscored(About):
    """The classes that a task's scores leave out."""

    rare: dict[str, int]
    """Those that are too rare to score, each with its number of test items."""
    untested: list[str]


@dataclass(frozen=True)
class BestLayer(About):
    """The single layer that is best on dev. With folds, each has its own, and this is the usual."""

    layer: int
    score: Score = field(metadata=INLINE)
    quality: Quality = field(metadata=INLINE)


@dataclass(frozen=True)
class Breakdown(About):
    """The fewest selected layers, on the test items that have one `value` in a `column`."""

    column: str
    value: str
    score: Score = field(metadata=INLINE)
    text: Score | None
    with_text: Score | None
    gain: Estimate | None
    """Of the last over the text alone, in accuracy."""


@dataclass(frozen=True)
class Layer(About):
    layer: int
    dev_macro_f1: float
    separation: float
    cka: float
    score: Score = field(metadata=INLINE)
    quality: Quality = field(metadata=INLINE)


@dataclass(frozen=True)
class Embeddings(About):
    """A probe on the input of the first layer."""

    dev_macro_f1: float
    score: Score = field(metadata=INLINE)


@dataclass(frozen=True)
class AccuracyByTokens(About):
    """How the probe on `layers` does on the test words that have this many tokens."""

    layers: tuple[int, ...]
    tokens: int
    items: int
    accuracy: float
    text_accuracy: float | None


@dataclass(frozen=True)
class Baseline(About):
    name: str
    score: Score = field(metadata=INLINE)
    dev_macro_f1: float | None = None
    c: float | None = None
    dev_bits: float | None = None


@dataclass(frozen=True)
class Selection:
    """What was selected: `k` layers, or a `system` of another tool."""

    k: int | None
    layers: tuple[int, ...]
    tied_layers: tuple[int, ...] = ()
    alpha: float | None = None
    quality: Quality | None = field(default=None, metadata=INLINE)
    system: str | None = None
    c: float | None = None
    times_chosen: tuple[int, ...] = ()
    """For each layer, the number of folds that chose it. Empty for a single split."""


@dataclass(frozen=True)
class Controls:
    count: int
    exhaustive: bool
    mean_accuracy: float
    mean_macro_f1: float
    scores: list[float] = field(metadata=OMIT, repr=False)


@dataclass(frozen=True)
class Comparison(About):
    selection: Selection = field(metadata=INLINE)
    score: Score = field(metadata=INLINE)
    controls: Controls
    gain: Gain = field(metadata=INLINE)
    bootstrap: Bootstrap
    cross_check: CrossCheck
    p_holm: float = 1.0
    verdict: Verdict = Verdict.INCONCLUSIVE
    nearby: list[Nearby] = field(default_factory=list)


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
    """The procedure on new splits, which only reports of methods 1 and 2 have."""

    k: int
    deltas: list[float]
    selected: list[tuple[int, ...]]
    delta: float
    interval: Interval
    layer_shares: list[float]
    overlap: float
    overlap_by_chance: float


@dataclass(frozen=True)
class Notice:
    code: str
    message: str
    bundle: str | None = None
    target: str | None = None
    position: str | None = None


@dataclass(frozen=True)
class Check:
    """A published number beside ours. Both are in the paper's own units."""

    id: str
    published: Any
    computed: Any
    status: Literal["holds", "fails", "unchecked"]
    reason: str
    printed: str | None = None
    """The published number with its own digits, since 76.60 is a narrower claim than 76.6."""
