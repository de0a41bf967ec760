"""Is there a state that says which radical comes next, apart from which letter that is?

The base is about to write radical i of its root, and takes the last state of a source that is
about to write radical j of another. A state that only names the slot gives the *base's* radical j.
Any damage also moves answers to the root's other letters. So that letter must get more than it
does from a source at slot i, more than from one at the third slot, and more than the root's third
letter does. Without the last, a state for one slot would pass for states for the other two.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from wazn.audit.inference.estimates import Estimates
from wazn.audit.patching.claims import Observed, measured, try_claim
from wazn.audit.patching.trials import Trials, sign_test, verdict_of
from wazn.audit.settings import Settings
from wazn.packages.arrays import Floats
from wazn.packages.patching.scores import RADICALS, SLOT, slot_run
from wazn.packages.report.findings import Findings
from wazn.packages.report.findings.patching import SLOT_STATE, PatchTest, Preference, SlotPoint

_LETTERS = 6
"""The base's three radicals, and then the source's."""


@dataclass(frozen=True)
class Slots:
    shares: Mapping[tuple[int, int], Floats]
    """[couple, layer, letter], by the base's slot and the source's."""
    groups: NDArray[np.str_]

    @classmethod
    def of(cls, trials: Trials, across: bool) -> Self:
        shares = {
            (i, j): special.softmax(trials.patched(slot_run(i, j, across), _LETTERS), axis=-1)
            for i, j in product(RADICALS, RADICALS)
        }
        return cls(shares, trials.groups)

    def outcomes(self, j: int) -> Floats:
        """[share, couple, layer], in the order of a `SlotPoint`, over both other slots."""
        others = [slot for slot in RADICALS if slot != j]
        return np.mean(
            [
                [
                    self.shares[i, j][..., i - 1],
                    self.shares[i, j][..., j - 1],
                    self.shares[i, j][..., len(RADICALS) + j - 1],
                    self.shares[i, i][..., j - 1],
                    self.shares[i, third][..., j - 1],
                    self.shares[i, j][..., third - 1],
                ]
                for i, third in (others, others[::-1])
            ],
            axis=0,
        )

    def contrasts(self, j: int) -> Observed:
        _, moved, _, *controls = self.outcomes(j)
        return Observed(np.stack([moved - control for control in controls], axis=-1), self.groups)


def analyse_slots(trials: Trials, settings: Settings) -> Findings:
    main, dev, test, real = trials.sides()
    preferences = [_preference(side) for side in (test, real) if side]
    testable = [preference.verdict == "testable" for preference in preferences]
    found, layers = Findings(patching_preferences=preferences), range(trials.bundle.layers)
    for across in (False, True):
        on_dev, on_test = Slots.of(dev, across), Slots.of(test, across)
        on_real = Slots.of(real, across) if real and testable[-1] else None
        for j in RADICALS:
            claim = PatchTest(trials.name, SLOT_STATE, f"radical{j}", main, across)
            if testable[0]:
                sides = on_dev.contrasts(j), on_test.contrasts(j)
                beside = on_real.contrasts(j) if on_real else None
                claim = try_claim(claim, layers, *sides, beside, settings.margin)
                curves = (Estimates.of_means(c, test.groups) for c in on_test.outcomes(j))
                points = zip(*(measured(curve, is_share=True) for curve in curves), strict=True)
                found.patching_slots += [
                    SlotPoint(trials.name, j, across, layer, *shares)
                    for layer, shares in enumerate(points)
                ]
            found.patching_tests.append(claim)
    return found


def _preference(trials: Trials) -> Preference:
    """In a choice between the right letter and one of the other five, which wins more often?"""
    scores = {i: trials.unpatched(slot_run(i), _LETTERS) for i in RADICALS}
    beaten = [(letters < letters[:, [i - 1]]).sum(axis=1) for i, letters in scores.items()]
    right = np.mean(beaten, axis=0) / (_LETTERS - 1)
    p, groups = sign_test(right, trials.groups), len(set(trials.groups))
    about = trials.name, SLOT, str(trials.column("lexicality")[0])
    return Preference(*about, len(right), groups, 0, float(right.mean()), p, None, verdict_of(p))
