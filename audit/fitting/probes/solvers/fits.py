"""What a solver returns."""

from dataclasses import dataclass

from wazn.packages.arrays import Floats


@dataclass(frozen=True)
class DualFit:
    """New rows score A K(train, new) + b, with A [set, class, row] and b [set, class, 1]."""

    A: Floats
    b: Floats


@dataclass(frozen=True)
class PrimalFit:
    """New rows score W Xᵀ + b, with W [set, class, feature] over the set's layers in order."""

    W: Floats
    b: Floats


Fit = DualFit | PrimalFit
