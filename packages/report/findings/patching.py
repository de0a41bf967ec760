"""What interventions in the forward pass show. docs/patching.md defines each field."""

from dataclasses import dataclass, field

from wazn.packages.report.findings.common import INLINE, Interval

HAND_OVER, SLOT_STATE, USE = "hand-over", "slot", "use"
"""The three questions."""
NEGLIGIBLE_LOSS = 0.1
"""In log-probability: about a tenth of the right word's probability."""


@dataclass(frozen=True)
class Measured:
    value: float
    interval: Interval


@dataclass(frozen=True)
class Banded:
    """One layer of a curve. The bands of all its layers hold at once."""

    effect: float
    interval: Interval
    band: Interval


@dataclass(frozen=True)
class Preference:
    """Does the unpatched model prefer the right answers of one kind of test item?"""

    bundle: str
    kind: str
    lexicality: str | None
    items: int
    groups: int
    last_token_only: int
    """The pairs whose prompts differ in length, so that only the span's last token was patched."""
    accuracy: float
    p: float
    gap: Measured | None
    """The source's logit difference less the base's, of which an effect is a share."""
    verdict: str


@dataclass(frozen=True)
class PatchEffect:
    """The source's states in the base. `reverse` is the base's in the source."""

    bundle: str
    kind: str
    lexicality: str | None
    span: str
    site: str
    layer: int
    effect: float
    interval: Interval
    band: Interval
    reverse: Banded | None


@dataclass(frozen=True)
class SlotPoint:
    """Shares of six letters' probability, where the source is about to write `radical`."""

    bundle: str
    radical: int
    across: bool
    layer: int
    stayed: Measured
    """The letter that the base was about to write."""
    moved: Measured
    """The base's letter in the source's slot."""
    copied: Measured
    """The source's own letter."""
    same_slot: Measured
    """The letter of `moved`, where the source is at the base's own slot."""
    third_slot: Measured
    """And where it is at the remaining slot."""
    third_letter: Measured
    """The base's remaining letter."""


@dataclass(frozen=True)
class Decodability:
    """Probes' accuracies before and after `rank` directions are erased."""

    rank: int
    chance: float
    decodable: Measured
    erased: Measured
    """A new probe, fitted to the train split's erased states."""
    remaining: Measured
    """One that is fitted to dev's, which the eraser never saw."""
    testable: bool
    """Whether the first probe beats chance, and the second doesn't."""


@dataclass(frozen=True)
class ErasurePoint:
    """What can be read at a layer, and the losses in the right word's log-probability."""

    bundle: str
    name: str
    layer: int
    read: Decodability = field(metadata=INLINE)
    loss: float
    shuffled_loss: float
    excess: Banded


@dataclass(frozen=True)
class PatchTest:
    """One claim, at the layer that dev chose. An untestable one has no figures."""

    bundle: str
    question: str
    name: str
    lexicality: str
    across: bool = False
    layer: int | None = None
    effect: Measured | None = None
    over_third_slot: Measured | None = None
    over_third_letter: Measured | None = None
    on_real_roots: Measured | None = None
    p: float = 1.0
    p_negligible: float = 1.0
    p_holm: float = 1.0
    verdict: str = "untestable"
