"""`wazn split`: give a table a grouped split."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from wazn.builder.data.data_files import Paths, listed_paths, read_data
from wazn.builder.data.gaps import fill_gaps
from wazn.builder.data.holding_out import HoldOut
from wazn.builder.data.items import WAZN_SPLIT, check_items, prepare_items
from wazn.builder.data.sources import Words
from wazn.builder.data.user_data import Reading, choose_words
from wazn.packages.runtime.publish import published
from wazn.packages.tables.files import write_json_lines
from wazn.packages.tables.table import Table, column_name


def split_file(
    data: Paths,
    output: str | Path,
    *,
    by: str = "root",
    target: str = "pos",
    shares: Sequence[float] = (70, 15, 15),
    seed: int = 17,
    share_sentences: bool = False,
    reading: Reading | None = None,
) -> Table:
    """Write the table as JSON Lines with new `group`, `split` and `held_out` columns; return it.

    Several files are pooled. Words that share a sentence stay in one split, unless
    `share_sentences`. A copy of the split, in `wazn_split`, tells a build that wazn made it.
    """
    plan = HoldOut(by, column_name(target), shares, seed, share_sentences)
    with published(Path(output)) as draft:
        reading = reading or Reading()
        table = read_data(listed_paths(data), reading.header, splits=False)
        words = choose_words(Words(table), reading)
        words = Words(words.table.with_columns(split=[""] * len(words.table)))
        check_items(words.table, None if plan.target == HoldOut.target else plan.target)
        table = fill_gaps(words, reading, plan.columns).table
        items = prepare_items(table, **asdict(plan))
        added = ("source_group", "group", "split", "held_out")
        table = table.with_columns(**{name: items[name] for name in added if name in items})
        table = table.with_columns(**{WAZN_SPLIT: items["split"]})
        write_json_lines(draft, table)
    return table
