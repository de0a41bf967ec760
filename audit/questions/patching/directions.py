"""Does one direction carry the difference to the answer, on words from which it wasn't learnt?

Three things could pass for that. Any direction may push the answer one way by luck, which the
shuffled ones' spread measures. The direction may only carry the words' length. And it may act
through a path that the model never takes, or overdo one that it does (Makelov, Lange and Nanda, "Is
This the Subspace You Are Looking for?"). So the whole state must have an effect beyond length too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wazn.audit.inference.estimates import Estimates
from wazn.audit.questions.patching.claims import Criteria, Observed, measured, try_claim
from wazn.audit.questions.patching.swaps import Swaps
from wazn.audit.questions.patching.trials import Trials
from wazn.packages.arrays import Floats
from wazn.packages.errors import InputError
from wazn.packages.patching.readings import Readings
from wazn.packages.patching.scores import (
    METHODS,
    SHUFFLES,
    SIDES,
    STIMULUS,
    patch_run,
    shuffled_span,
)
from wazn.packages.report.findings import Findings
from wazn.packages.report.findings.patching import (
    DIRECTION,
    DirectionPoint,
    Measured,
    PatchTest,
    SwappedDirection,
    Testable,
)

_SPANS = (*METHODS, "length", "words")
_LEARNT = 0.75
"""The probe's accuracy on dev. Below it, a swap may fail only because no direction was learnt, as
where some pairs are the other way round. That rules nothing out."""


@dataclass(frozen=True)
class Shuffled:
    """How far the shuffled directions of one method move the answer, in logits."""

    by_pair: Floats
    """[pair, layer]: the mean of those that the pair was tried with."""
    by_direction: Floats
    """[direction, layer]: the mean over the pairs that it was tried with."""

    @classmethod
    def of(cls, test: Trials, method: str, layers: Sequence[int]) -> Self:
        moved = np.full((SHUFFLES, len(test.items), len(layers)), np.nan)
        for number in range(SHUFFLES):
            span = shuffled_span(method, number)
            tried = np.isin(test.items, test.scores.items(patch_run(span, "base")))
            if tried.any():
                some = replace(test, items=np.array(test.items)[tried].tolist())
                moved[number, tried] = _both_ways(Swaps.of(some, [span], SIDES, layers), span)
        missing = np.isnan(moved[..., 0])
        if missing.all(axis=0).any() or missing.all(axis=1).any():
            raise InputError(f"{test.bundle.path} lacks the runs of some shuffled directions.")
        return cls(np.nanmean(moved, axis=0), np.nanmean(moved, axis=1))


def criteria(margin: float) -> Criteria:
    """Only the swap's own effect can rule a use out, as a control may do more harm than it."""
    names = "restored", "effect", "over_length", "whole_state", "whole_over_length"
    return Criteria(names, (0,), margin)


def contrasts(test: Swaps, method: str, shuffled: Shuffled) -> Observed:
    """In the order of the `criteria`."""
    moved, length, whole = (_both_ways(test, span) for span in (method, "length", "words"))
    values = [moved, moved - shuffled.by_pair, moved - length, whole, whole - length]
    # Every test pair shares the luck of what was learnt on train, so none of them shows it.
    luck = (shuffled.by_direction / test.gap.mean()).var(axis=0, ddof=1)
    return Observed(np.dstack(values), test.groups, test.gap, np.outer(luck, [0, 1, 1, 0, 1]))


def to_choose_by(dev: Swaps, method: str) -> Observed:
    """Without the controls, which would favour a layer at which nothing does anything."""
    return Observed(np.dstack([_both_ways(dev, span) for span in (method, "words")]), dev.groups)


def analyse_directions(trials: Trials, readings: Readings, margin: float) -> Findings:
    layers = range(len(readings.sides))
    pairs = replace(trials, items=np.flatnonzero(trials.column("kind") != STIMULUS).tolist())
    dev, test = (pairs.where(split=split) for split in ("dev", "test"))
    if not (dev.items and test.items):
        raise InputError(f"{trials.bundle.path} lacks the pairs of dev or test.")
    on_dev, on_test = (Swaps.of(side, _SPANS, SIDES, layers) for side in (dev, test))
    testability = on_test.testability(trials.name, DIRECTION)
    claims = [PatchTest(trials.name, DIRECTION, method, None) for method in METHODS]
    if testability.verdict is Testable.NO:
        return Findings(patching_preferences=[testability], patching_tests=claims)
    found, curves = Findings(patching_preferences=[testability]), []
    for claim in claims:
        shuffled = Shuffled.of(test, claim.name, layers)
        sides = to_choose_by(on_dev, claim.name), contrasts(on_test, claim.name, shuffled), None
        tested = try_claim(claim, layers, *sides, criteria(margin))
        if readings.sides[tested.layer or 0][dev.items].mean() < _LEARNT:
            tested = replace(tested, p_negligible=1.0)
        found.patching_tests.append(tested)
        curves.append(_swapped(on_test, claim.name, shuffled))
    whole, length = _shares(on_test, "words"), _shares(on_test, "length")
    columns = zip(layers, *curves, whole, length, _decodable(readings, test), strict=True)
    found.directions = [DirectionPoint(trials.name, *point) for point in columns]
    return found


def _both_ways(swaps: Swaps, span: str) -> Floats:
    """[pair, layer]. An edit that pushes any prompt to one answer then counts for nothing."""
    return np.mean([swaps.moved(span, host) for host in SIDES], axis=0)


def _shares(swaps: Swaps, span: str) -> list[Measured]:
    return measured(Estimates.of_means(_both_ways(swaps, span), swaps.groups, swaps.gap))


def _swapped(swaps: Swaps, method: str, shuffled: Shuffled) -> list[SwappedDirection]:
    controls = (shuffled.by_pair.mean(axis=0) / swaps.gap.mean()).tolist()
    each = (shuffled.by_direction.T / swaps.gap.mean()).tolist()
    return [
        SwappedDirection(share.value, share.interval, control, effects)
        for share, control, effects in zip(_shares(swaps, method), controls, each, strict=True)
    ]


def _decodable(readings: Readings, test: Trials) -> list[Measured]:
    """One more word could always go the other way, even where all are right."""
    accuracies = Estimates.of_means(np.column_stack(readings.sides)[test.items], test.groups)
    step = np.full(len(readings.sides), 0.5 / len(test.items))
    return measured(replace(accuracies, step=step), is_share=True)
