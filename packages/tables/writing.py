"""Write a table in the format that its file's name asks for."""

from collections.abc import Callable
from pathlib import Path

from wazn.packages.errors import InputError
from wazn.packages.tables.files import write_json_lines, write_rows
from wazn.packages.tables.table import Table


def table_writer(output: Path) -> Callable[[Path, Table], None]:
    """A function that writes a draft of `output`. An unknown suffix is refused before any work."""
    suffix = output.suffix.lower()
    if suffix == ".jsonl":
        return write_json_lines
    if suffix not in (".tsv", ".csv"):
        raise InputError(f"Can't tell what to write as {output}. End it in .tsv, .csv or .jsonl.")

    def write(draft: Path, table: Table) -> None:
        rows = [list(table.columns), *zip(*table.columns.values(), strict=True)]
        write_rows(draft, rows, "\t" if suffix == ".tsv" else ",")

    return write
