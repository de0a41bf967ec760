"""Verdicts on gains, judged as a family. See docs/reference/statistics.md."""

from collections.abc import Sequence
from dataclasses import Field, replace
from typing import Any, ClassVar, Protocol

import numpy as np
from scipy import special

from wazn.audit.inference.intervals import bounded
from wazn.packages.report.findings import ALPHA, Gain, Nearby, Verdict


class Judged(Protocol):
    """A frozen dataclass that holds a gain, with fields for the outcome."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    @property
    def gain(self) -> Gain: ...
    @property
    def nearby(self) -> Sequence[Nearby]: ...
    @property
    def p_holm(self) -> float: ...
    @property
    def verdict(self) -> Verdict: ...


def judge_family[Finding: Judged](family: Sequence[Finding], margin: float) -> list[Finding]:
    """Give each finding its verdict, so that the chance of any false one of a kind is `ALPHA`.

    A gain needs both the swap test and the interval, since the swap test alone errs when the
    controls are nearly alike. Each end of the interval counts as a test, under Holm's correction.
    A gain is ruled out only if it also is under the nearby penalties.
    """
    gains = [finding.gain for finding in family]
    swaps = holm([gain.p_swap for gain in gains])
    above = holm([p_beyond(gain, 0.0, side=0) for gain in gains])
    below = holm([_p_under_margin(finding, margin) for finding in family])
    return [
        replace(finding, p_holm=max(p_gain), verdict=_verdict(max(p_gain), p_below))
        for finding, p_below, *p_gain in zip(family, below, swaps, above, strict=True)
    ]


def nearby_gain(penalty: str, gain: Gain, margin: float, shift: float = 0.0) -> Nearby:
    """A gain under another penalty, moved by `shift`."""
    low, high = gain.interval
    p = p_beyond(gain, margin - shift, side=1)
    return Nearby(penalty, gain.delta + shift, bounded(low + shift, high + shift), p)


def _p_under_margin(finding: Judged, margin: float) -> float:
    return max(
        [p_beyond(finding.gain, margin, side=1), *(n.p_under_margin for n in finding.nearby)]
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment."""
    # statsmodels' multipletests collects garbage at each call, which takes longer than a study.
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()


def p_beyond(gain: Gain, bound: float, side: int) -> float:
    """The level at which the interval's lower (0) or upper (1) end would just reach `bound`."""
    if gain.limits is None or not gain.limits.freedom:
        return 1.0
    distance = (bound - gain.delta if side else gain.delta - bound) - gain.limits.corrections[side]
    return float(special.stdtr(gain.limits.freedom, -distance / gain.standard_error))


class Effect(Protocol):
    """A frozen dataclass with the p that an effect is there, and that it is negligible."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    @property
    def p(self) -> float: ...
    @property
    def p_negligible(self) -> float: ...
    @property
    def p_holm(self) -> float: ...
    @property
    def verdict(self) -> str: ...


def judge_effects[Finding: Effect](family: Sequence[Finding]) -> list[Finding]:
    """Holm's correction keeps the chance of any false verdict of a kind at `ALPHA`.

    One that is untestable stays so, but counts, so that the family's size is fixed beforehand.
    """
    above, below = holm([row.p for row in family]), holm([row.p_negligible for row in family])
    return [
        row
        if row.verdict == Verdict.UNTESTABLE
        else replace(row, p_holm=p, verdict=_effect_verdict(p, p_negligible))
        for row, p, p_negligible in zip(family, above, below, strict=True)
    ]


def _effect_verdict(p: float, p_negligible: float) -> Verdict:
    """An effect that is shown to be negligible supports nothing, however certain its sign."""
    if p_negligible <= ALPHA:
        return Verdict.NOT_SUPPORTED
    return Verdict.SUPPORTED if p <= ALPHA else Verdict.INCONCLUSIVE


def _verdict(p_gain: float, p_under_margin: float) -> Verdict:
    if p_gain <= ALPHA:
        return Verdict.SUPPORTED
    return Verdict.NOT_SUPPORTED if p_under_margin < ALPHA else Verdict.INCONCLUSIVE
