"""The error that users are meant to read."""

from collections.abc import Iterable


class InputError(Exception):
    """Bad input. The message names the cause and the place; commands exit with status 2."""


def first_few(values: Iterable[object], most: int = 8) -> str:
    """List the first few values for a message, and count the rest."""
    shown = [str(value) for value in values]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def missing_extra(subject: str, error: ModuleNotFoundError, extra: str) -> InputError:
    """Say which of wazn's extras brings the module that is missing."""
    return InputError(
        f"{subject} needs {error.name}, which comes with the [{extra}] extra. "
        f"In wazn's folder, run: pip install '.[{extra}]'"
    )
