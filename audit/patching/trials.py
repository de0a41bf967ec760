"""Some items of a bundle, with their stored scores; and whether they can be tested at all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from wazn.packages.arrays import Floats
from wazn.packages.bundle import Bundle
from wazn.packages.errors import InputError
from wazn.packages.patching.scores import UNPATCHED, Scores
from wazn.packages.report.findings import ALPHA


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

    def sides(self) -> tuple[str, Self, Self, Self | None]:
        """The main lexicality, its dev and test items, and any real roots beside nonce ones."""
        main = min(self.bundle.items["lexicality"])
        dev, test = (self.where(lexicality=main, split=split) for split in ("dev", "test"))
        real = self.where(lexicality="real", split="test")
        if min(len(set(side.groups)) for side in (dev, test)) < 2:
            raise InputError(f"{self.bundle.path} lacks some kind of trial in dev or in test.")
        return main, dev, test, real if main != "real" and len(set(real.groups)) > 1 else None


def sign_test(right: Floats, groups: NDArray[np.str_]) -> float:
    """The exact one-sided p that groups are mostly right no more often than mostly wrong.

    `right` has each item's share of right answers.
    """
    balance = np.bincount(np.unique(groups, return_inverse=True)[1], right - 0.5).round(9)
    ahead, behind = int((balance > 0).sum()), int((balance < 0).sum())
    return float(special.bdtr(behind, ahead + behind, 0.5)) if ahead else 1.0


def verdict_of(p: float, also: bool = True) -> str:
    """On whether the unpatched model does what a patch is meant to change."""
    return "testable" if p <= ALPHA and also else "untestable"
