"""Cells that say only whether an answer was right."""

from collections.abc import Sequence

_WORDS = {
    **dict.fromkeys(["true", "t", "yes", "y", "right", "correct"], True),
    **dict.fromkeys(["false", "f", "no", "n", "wrong", "incorrect"], False),
}


def is_right(cell: str) -> bool | None:
    """None if the cell says neither. A spreadsheet may write 1 as `1.00` or `1.0E+00`."""
    try:
        number = float(cell)
    except ValueError:
        return _WORDS.get(cell.casefold())
    return number == 1 if number in (0, 1) else None


def looks_like_marks(cells: Sequence[str]) -> bool:
    """Whether a column says only right or wrong."""
    return None not in map(is_right, set(cells))
