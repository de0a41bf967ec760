"""What interventions in the forward pass show. docs/reference/patching.md defines each field."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self

from wazn.packages.report.findings.common import INLINE, Interval
from wazn.packages.report.findings.verdicts import Verdict

SLOT_STATE, USE, DIRECTION = "slot", "use", "direction"
"""The questions that get a verdict."""
NEGLIGIBLE_LOSS = 0.1
"""In log-probability: about a tenth of the right word's probability."""


class Testable(StrEnum):
    """Whether the unpatched model does what a patch is meant to change."""

    YES = "testable"
    NO = "untestable"

    __repr__ = str.__repr__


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
class Testability:
    """Does the unpatched model's answer follow its prompt, in one kind of test item?"""

    bundle: str
    kind: str
    lexicality: str | None
    items: int
    groups: int
    last_token_only: int
    """The pairs of which scores of version 1 hold a patch of the span's last token alone."""
    accuracy: float
    p: float
    gap: Measured | None
    """The source's logit difference less the base's, of which an effect is a share."""
    verdict: Testable
    base_accuracy: float | None = None
    source_accuracy: float | None = None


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
class HandOver:
    """Where the token that gives the answer comes to carry the difference. It always does."""

    bundle: str
    kind: str
    lexicality: str | None
    layer: int
    """The first after which it carries over half."""
    interval: tuple[int, int]
    """The first layers at which the band's upper end, and its lower end, are over half."""
    quartiles: tuple[int, int]
    """The first after which it carries over a quarter, and over three quarters."""

    @classmethod
    def of(cls, curve: Sequence[PatchEffect]) -> Self:
        """From that token's effect at every layer."""

        def first_over(share: float, values: Sequence[float]) -> int:
            return next((i for i, value in enumerate(values) if value > share), len(values) - 1)

        effects = [point.effect for point in curve]
        lows, highs = zip(*(point.band for point in curve), strict=True)
        return cls(
            *(curve[0].bundle, curve[0].kind, curve[0].lexicality),
            layer=first_over(0.5, effects),
            interval=(first_over(0.5, highs), first_over(0.5, lows)),
            quartiles=(first_over(0.25, effects), first_over(0.75, effects)),
        )


@dataclass(frozen=True)
class SlotPoint:
    """Shares of seven letters' probability, where the source is about to write `radical`."""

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
    foreign: Measured | None = None
    """The letter of neither root that stands for that of `moved` in the word so far."""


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
    """Whether the first probe beats `first_letter`, and the second doesn't."""
    first_letter: float | None = None
    """The accuracy of a guess from the word's first letter, which the eraser leaves in."""


@dataclass(frozen=True)
class ErasurePoint:
    """What can be read at a layer, and the losses in the right word's log-probability."""

    bundle: str
    name: str
    layer: int
    read: Decodability = field(metadata=INLINE)
    loss: float
    """Of the whole word, where all of the concept is erased."""
    shuffled_loss: float
    excess: Banded
    """`later_loss` less `shuffled_loss`, which is that of its control."""
    first_letter_loss: float | None = None
    """The part of `loss` that falls on the word's first letter."""
    later_loss: float | None = None
    """Of the rest of the word, where what tells its first letter is left in."""


@dataclass(frozen=True)
class SwappedDirection:
    """The share of the gap that swapping one component restores, on average over both ways."""

    effect: float
    interval: Interval
    control: float
    """That of shuffled directions that move the state as far."""
    shuffled: list[float]
    """Each one's own, on the pairs that it was tried with."""


@dataclass(frozen=True)
class DirectionPoint:
    """What can be read from the differing words after a layer, and what is used, on test."""

    bundle: str
    layer: int
    mean: SwappedDirection = field(metadata=INLINE)
    """The mean difference."""
    probe: SwappedDirection
    whole_state: Measured
    length: Measured
    """The effect of the difference that the words' lengths alone predict."""
    decodable: Measured
    """The probe's accuracy in telling a base's words from a source's."""


@dataclass(frozen=True)
class PatchTest:
    """One claim, at the layer that dev chose. An untestable one has no figures."""

    bundle: str
    question: str
    name: str
    lexicality: str | None
    across: bool = False
    layer: int | None = None
    effect: Measured | None = None
    over_third_slot: Measured | None = None
    over_third_letter: Measured | None = None
    later_loss: Measured | None = None
    over_length: Measured | None = None
    whole_state: Measured | None = None
    whole_over_length: Measured | None = None
    restored: Measured | None = None
    """What swapping a direction restores, of which `effect` is the lead over the shuffled ones."""
    on_real_roots: Measured | None = None
    p: float = 1.0
    p_negligible: float = 1.0
    p_holm: float = 1.0
    verdict: Verdict = Verdict.UNTESTABLE
