"""Roughly how long probes take on a typical machine, in seconds, for the estimate of an audit."""

from dataclasses import dataclass

from wazn.audit.probes.solvers.layers import MANY_ROWS

TEXT_WIDTH = 1_500
"""The features of a text cost about as much as a layer of this width."""

_SECONDS_A_VALUE = 1e-8
_SECONDS_A_PROBE = 3e-3


@dataclass(frozen=True)
class Effort:
    """For a training set of this shape."""

    rows: int
    width: int
    classes: int

    def __call__(self, k: int, sets: int = 1) -> float:
        """Of that many sets of k layers."""
        # Products are with the features or with a Gram matrix, whichever is the smaller.
        values = self.rows * min(self.width + 100, self.rows) * (self.classes + 4)
        layers = k**1.2 if self.rows >= MANY_ROWS else k**0.5 / (1 + (sets > 16))
        return sets * (_SECONDS_A_PROBE + _SECONDS_A_VALUE * values * layers / 2)
