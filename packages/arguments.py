"""Arguments as people give them in Python."""

from collections.abc import Iterable
from typing import Any


def one_or_more(given: Any) -> list[Any]:
    """One value serves where a list is allowed. A string is one value, and not its letters."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
