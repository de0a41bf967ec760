"""`wazn split`: give a table a grouped split."""

import json
from collections.abc import Sequence
from pathlib import Path

from wazn.builder.items import HOLD_OUT, prepare_items
from wazn.packages.errors import InputError, some
from wazn.packages.publish import published
from wazn.packages.table import Table
from wazn.packages.table_files import read_table


def split_file(
    data: str | Path,
    output: str | Path,
    *,
    by: str = "root",
    target: str = "pos",
    shares: Sequence[float] = (70, 15, 15),
    seed: int = 17,
) -> Table:
    """Write the table as JSON Lines with new `group` and `split` columns, and return it."""
    if by not in HOLD_OUT:
        raise InputError(f"Can't hold out {by!r}. The choices are {some(HOLD_OUT)}.")
    if len(shares) != 3 or not all(0 < share < float("inf") for share in shares):
        raise InputError(f"The shares {some(shares)} are not three positive numbers.")
    with published(Path(output)) as draft:
        table = read_table(Path(data))
        items = prepare_items(table, by=by, target=target, shares=shares, seed=seed, resplit=True)
        table = table.with_columns(group=items["group"], split=items["split"])
        rows = (
            dict(zip(table.columns, row, strict=True))
            for row in zip(*table.columns.values(), strict=True)
        )
        with draft.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    return table
