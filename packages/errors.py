"""The error that users are meant to read."""

from collections.abc import Iterable


class InputError(Exception):
    """Bad input. The message names the cause and the place; commands exit with status 2."""


def some(values: Iterable[object], most: int = 8) -> str:
    """List the first few values for a message, and count the rest."""
    shown = [str(value) for value in values]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest
