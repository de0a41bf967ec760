"""Test a claim at one layer, and judge all such claims as a family."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wazn.audit.inference.bands import simultaneous_band
from wazn.audit.inference.estimates import Estimates
from wazn.packages.arrays import Floats
from wazn.packages.report.findings import Verdict
from wazn.packages.report.findings.patching import Banded, Measured, PatchTest


@dataclass(frozen=True)
class Criteria:
    """Support needs all `contrasts` above zero. They are named by their fields of `PatchTest`."""

    contrasts: tuple[str, ...]
    ruling_out: tuple[int, ...]
    """The contrasts that each rule the claim out, if shown to be below `negligible`."""
    negligible: float


@dataclass(frozen=True)
class Observed:
    """What some items show at each layer, as [item, layer, contrast]. A claim needs every contrast.

    Each is a mean, or with `per` [item] a ratio of means.
    """

    values: Floats
    groups: NDArray[np.str_]
    per: Floats | None = None
    allowance: Floats | None = None
    """[layer, contrast]: a variance that the items don't show, which widens the intervals."""

    def at(self, index: int) -> Estimates:
        """The contrasts at one layer."""
        return self._estimates(index, slice(None))

    def curve(self) -> Estimates:
        """The first contrast at every layer."""
        return self._estimates(slice(None), 0)

    def allowing_for_outliers(self, *others: Observed) -> Observed:
        """Allow for one more item as extreme as any of these or of the `others`, at any layer.

        A few words can bear most of a loss in log-probability, and a sample that happens to lack
        them looks both smaller and surer than it is.
        """
        deviations = (side.values - side.values.mean(axis=0) for side in (self, *others))
        extreme = np.abs(np.concatenate(list(deviations))).max(axis=(0, 1))
        allowance = np.broadcast_to((extreme / len(self.values)) ** 2, self.values.shape[1:])
        return replace(self, allowance=allowance)

    def only(self, indices: Sequence[int]) -> Observed:
        """At some of the layers."""
        allowance = None if self.allowance is None else self.allowance[list(indices)]
        return replace(self, values=self.values[:, list(indices)], allowance=allowance)

    def strongest(self) -> int:
        """The layer whose weakest contrast is the largest."""
        return int(self.values.mean(axis=0).min(axis=1).argmax())

    def _estimates(self, layers: int | slice, contrasts: int | slice) -> Estimates:
        estimates = Estimates.of_means(self.values[:, layers, contrasts], self.groups, self.per)
        if self.allowance is None:
            return estimates
        return replace(estimates, allowance=self.allowance[layers, contrasts])


def measured(estimates: Estimates, is_share: bool = False) -> list[Measured]:
    """A share's interval stays between 0 and 1."""
    ends = estimates.intervals().clip(0, 1) if is_share else estimates.intervals()
    rows = np.column_stack([estimates.values, ends]).tolist()
    return [Measured(value, (low, high)) for value, low, high in rows]


def banded(estimates: Estimates, rng: np.random.Generator) -> list[Banded]:
    bands = simultaneous_band(estimates, rng).tolist()
    return [
        Banded(point.value, point.interval, (low, high))
        for point, (low, high) in zip(measured(estimates), bands, strict=True)
    ]


def try_claim(
    claim: PatchTest,
    layers: Sequence[int],
    dev: Observed,
    test: Observed,
    real: Observed | None,
    criteria: Criteria,
) -> PatchTest:
    """Choose the layer on dev, and test there. The verdict waits for the family."""
    index = dev.strongest()
    estimates = test.at(index)
    contrasts: dict[str, Any] = dict(zip(criteria.contrasts, measured(estimates), strict=True))
    below = estimates.p_beyond(criteria.negligible, side=1)[list(criteria.ruling_out)]
    return replace(
        claim,
        layer=layers[index],
        on_real_roots=measured(real.at(index))[0] if real else None,
        p=float(estimates.p_beyond(0.0, side=0).max()),
        p_negligible=min(1.0, float(below.min()) * len(below)),
        verdict=Verdict.INCONCLUSIVE,
        **contrasts,
    )
