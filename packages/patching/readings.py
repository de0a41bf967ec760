"""What probes read from the states that interventions edit, before any interval is taken."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from wazn.packages.arrays import Floats


@dataclass(frozen=True)
class ErasedConcept:
    """Which of the test's stimuli are told rightly, with `rank` directions erased or without."""

    rank: int
    groups: NDArray[np.str_]
    by_probes: NDArray[np.bool_]
    """[stimulus, probe], in the order of a `Decodability`."""
    by_first_letter: NDArray[np.bool_]
    by_majority: NDArray[np.bool_]


@dataclass(frozen=True)
class Readings:
    erasures: dict[tuple[str, int], ErasedConcept] = field(default_factory=dict)
    """By concept and layer."""
    sides: list[Floats] = field(default_factory=list)
    """For each layer and pair, the share of its two words whose side train's probe tells."""
