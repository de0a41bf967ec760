"""Is there a state that says which radical comes next, apart from which letter that is?

The base is about to write radical i of its root, and takes the last state of a source that is
about to write radical j of another. A state that only names the slot gives the *base's* radical j.
Any damage also moves answers to the root's other letters. So that letter must get more than it
does from a source at slot i, more than from one at the third slot, and more than the root's third
letter does. Without the last, a state for one slot would pass for states for the other two.

If the base has already written radical j, it might copy it from there. So a foreign letter then
stands for it in the word so far, and only the root can still give it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from wazn.audit.inference.estimates import Estimates
from wazn.audit.inference.shares import sign_test
from wazn.audit.questions.patching.claims import Criteria, Observed, measured, try_claim
from wazn.audit.questions.patching.trials import Trials, testable_if
from wazn.packages.arrays import Floats
from wazn.packages.patching.scores import RADICALS, SLOT, hidden_radical, slot_run
from wazn.packages.report.findings import ALPHA, Findings
from wazn.packages.report.findings.patching import (
    SLOT_STATE,
    PatchTest,
    SlotPoint,
    Testability,
    Testable,
)

_LETTERS = 7
"""The base's three radicals, then the source's, and the foreign letter."""


@dataclass(frozen=True)
class Slots:
    """The trials of the state "`radical` comes next"."""

    radical: int
    shares: Mapping[tuple[int, int], Floats]
    """[couple, layer, letter], by the base's slot and the source's."""
    groups: NDArray[np.str_]

    @classmethod
    def of(cls, trials: Trials, radical: int, across: bool) -> Self:
        shares = {}
        for i, j in product(RADICALS, RADICALS):
            if i != radical:
                run = slot_run(i, j, across, hidden_radical(i, radical))
                shares[i, j] = special.softmax(trials.patched(run, _LETTERS, _layers(trials)), -1)
        return cls(radical, shares, trials.groups)

    def outcomes(self) -> Floats:
        """[share, couple, layer], in the order of a `SlotPoint`, over both other slots."""
        j, others = self.radical, [slot for slot in RADICALS if slot != self.radical]
        return np.mean(
            [
                [
                    self.shares[i, j][..., i - 1],
                    self.shares[i, j][..., j - 1],
                    self.shares[i, j][..., len(RADICALS) + j - 1],
                    self.shares[i, i][..., j - 1],
                    self.shares[i, third][..., j - 1],
                    self.shares[i, j][..., third - 1],
                    self.shares[i, j][..., -1],
                ]
                for i, third in (others, others[::-1])
            ],
            axis=0,
        )

    def contrasts(self) -> Observed:
        _, moved, _, *controls, _ = self.outcomes()
        return Observed(np.stack([moved - control for control in controls], axis=-1), self.groups)


def criteria(margin: float) -> Criteria:
    return Criteria(("effect", "over_third_slot", "over_third_letter"), (0, 1), margin)


def analyse_slots(trials: Trials, margin: float) -> Findings:
    dev, test, real = trials.split("dev"), trials.split("test"), trials.real_beside_nonce()
    found = Findings(patching_preferences=[_testability(side) for side in (test, real) if side])
    testable = [row.verdict is Testable.YES for row in found.patching_preferences]
    for across, radical in product((False, True), RADICALS):
        claim = PatchTest(trials.name, SLOT_STATE, f"radical{radical}", trials.lexicality, across)
        if testable[0]:
            on_dev, on_test = Slots.of(dev, radical, across), Slots.of(test, radical, across)
            on_real = Slots.of(real, radical, across).contrasts() if real and testable[-1] else None
            sides = on_dev.contrasts(), on_test.contrasts(), on_real
            claim = try_claim(claim, _layers(trials), *sides, criteria(margin))
            curves = (Estimates.of_means(curve, test.groups) for curve in on_test.outcomes())
            points = zip(*(measured(curve, is_share=True) for curve in curves), strict=True)
            found.patching_slots += [
                SlotPoint(trials.name, radical, across, layer, *shares)
                for layer, shares in enumerate(points)
            ]
        found.patching_tests.append(claim)
    return found


def _layers(trials: Trials) -> range:
    return range(trials.bundle.layers - 1)


def _testability(trials: Trials) -> Testability:
    """In a choice between the right letter and one of the roots' other five, which wins?"""
    scores = {i: trials.unpatched(slot_run(i), _LETTERS)[:, :-1] for i in RADICALS}
    beaten = [(letters < letters[:, [i - 1]]).sum(axis=1) for i, letters in scores.items()]
    right = np.mean(beaten, axis=0) / 5
    p, groups = sign_test(right - 0.5, trials.groups), len(set(trials.groups))
    about = trials.name, SLOT, str(trials.column("lexicality")[0])
    verdict = testable_if(p <= ALPHA)
    return Testability(*about, len(right), groups, 0, float(right.mean()), p, None, verdict)
