"""Some items of a bundle, with their stored scores; and whether they can be tested at all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wazn.packages.arrays import Floats
from wazn.packages.bundle import Bundle
from wazn.packages.errors import InputError
from wazn.packages.patching.scores import UNPATCHED, Scores
from wazn.packages.report.findings.patching import Testable


@dataclass(frozen=True)
class Trials:
    name: str
    """The bundle's, in the report."""
    bundle: Bundle
    scores: Scores
    items: Sequence[int]

    def where(self, **values: str) -> Self:
        """Those of the items that have these values."""
        columns = [(self.bundle.items[name], value) for name, value in values.items()]
        return replace(self, items=[i for i in self.items if all(c[i] == v for c, v in columns)])

    def column(self, name: str) -> NDArray[np.str_]:
        return np.array(self.bundle.items[name])[list(self.items)]

    @property
    def groups(self) -> NDArray[np.str_]:
        return self.column("group")

    def unpatched(self, run: str, answers: int) -> Floats:
        """Log-probabilities, [item, answer]."""
        return self.scores.of(run, self.items, [UNPATCHED], answers)[:, 0]

    def patched(self, run: str, answers: int, layers: Sequence[int] = ()) -> Floats:
        """Log-probabilities, [item, layer, answer], by default of every layer."""
        return self.scores.of(run, self.items, layers or range(self.bundle.layers), answers)

    @property
    def lexicality(self) -> str:
        """That of the roots on which claims are tested: nonce, unless there are only real ones."""
        return min(self.bundle.items["lexicality"])

    def split(self, name: str) -> Self:
        """Those of the main lexicality in dev or in test."""
        trials = self.where(lexicality=self.lexicality, split=name)
        if len(set(trials.groups)) < 2:
            raise InputError(f"{self.bundle.path} lacks some kind of trial in {name}.")
        return trials

    def real_beside_nonce(self) -> Self | None:
        real = self.where(lexicality="real", split="test")
        return real if self.lexicality != "real" and len(set(real.groups)) > 1 else None


def testable_if(condition: bool) -> Testable:
    """The verdict on whether the unpatched model does what a patch is meant to change."""
    return Testable.YES if condition else Testable.NO
