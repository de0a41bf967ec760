"""What all findings share."""

from dataclasses import dataclass, field

Interval = tuple[float, float]

ALPHA = 0.025
"""The error rate of each end of an interval, and of each one-sided test."""

FOLD_WIDENING = 1.2
"""Each fold's test items train the other folds' probes, so the folds err together. See
docs/reference/statistics.md for how this was calibrated."""

INLINE = {"json": "inline"}
"""Marks a part whose own fields stand among its owner's in report.json."""
OMIT = {"json": "omit"}
"""Marks a field that report.json leaves out."""


@dataclass(frozen=True)
class About:
    """The bundle and label column that a finding concerns."""

    bundle: str
    target: str
    position: str | None = field(default=None, kw_only=True)
    """Of the states that were probed, where an audit may have several."""
