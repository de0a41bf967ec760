"""Cells that say only whether an answer was right."""

from collections.abc import Sequence

MARKS = {
    **dict.fromkeys(["1", "1.0", "true", "t", "yes", "y", "right", "correct"], "right"),
    **dict.fromkeys(["0", "0.0", "false", "f", "no", "n", "wrong", "incorrect"], "wrong"),
}
"""The ways to say whether an answer was right."""


def looks_like_marks(cells: Sequence[str]) -> bool:
    """Whether a column says only right or wrong."""
    return {cell.casefold() for cell in cells} <= MARKS.keys()
