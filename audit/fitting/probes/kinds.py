"""The kinds of probe. Each is one record in `KINDS`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wazn.audit.fitting.probes.solvers.kernels import Kernels
from wazn.audit.fitting.probes.solvers.routes import Route, logistic_route, ridge_route
from wazn.packages.arrays import Floats

TEXT = -1
"""In a joint probe, the text's features are one more layer."""


@dataclass(frozen=True)
class ProbeKind:
    """A loss, its solver, and how its penalty is chosen on dev."""

    route: Callable[[Kernels, Floats, float, NDArray[np.bool_]], Route]
    parameter: str
    """scikit-learn's name for the penalty, which is also that of the setting that fixes it."""
    penalties: tuple[float, ...]
    """The values to try, from the strongest penalty to the weakest."""
    sets_tried: int
    """The number of layer sets over which a penalty's dev score is averaged."""
    gives_logits: bool


KINDS = {
    "logistic": ProbeKind(logistic_route, "c", (1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0), 7, True),
    "ridge": ProbeKind(ridge_route, "alpha", (1e6, 1e5, 1e4, 1e3, 100.0, 10.0, 1.0), 31, False),
}


@dataclass(frozen=True)
class Probe:
    """A kind of probe with its penalty: logistic regression's C, or ridge's α."""

    kind: str = "logistic"
    penalty: float = 1.0
    text_c: float | None = None
    """The C of the layer `TEXT`, where it has one of its own."""

    @property
    def text_weight(self) -> float:
        """A kernel that is multiplied by s, under C, poses the same problem as under s C."""
        return self.text_c / self.penalty if self.text_c else 1.0

    def value_of(self, parameter: str) -> float | None:
        """The penalty, if this kind of probe calls it by that name."""
        return self.penalty if KINDS[self.kind].parameter == parameter else None
