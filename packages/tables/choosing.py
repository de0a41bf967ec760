"""Choose a table's rows by their values, as `--keep` does."""

import re
from collections.abc import Sequence

from wazn.packages.errors import InputError, first_few
from wazn.packages.tables.table import Table


def as_list(values: Sequence[str]) -> tuple[str, ...]:
    """A string is a list with commas between."""
    listed = re.split("[,،]", values) if isinstance(values, str) else values
    return tuple(str(value).strip() for value in listed)


def kept(table: Table, name: str, values: Sequence[str]) -> Table:
    return table.take(rows_with(table, name, values))


def rows_with(table: Table, name: str, values: Sequence[str]) -> list[int]:
    """The rows that have one of these values in a column, whatever their letter case."""
    wanted, cells = {value.casefold() for value in as_list(values)}, table[name]
    rows = [row for row, cell in enumerate(cells) if cell.casefold() in wanted]
    if not rows:
        raise InputError(
            f"No row of {table.source} has {name} = {first_few(as_list(values))}. It has "
            f"{first_few(filter(None, dict.fromkeys(cells))) or 'no value there'}."
        )
    return rows
