"""Labels that differ only in how they were typed."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

from wazn.packages.tables.table import Table

_CASELESS = ("pos", "upos", "gender", "number", "label")
"""In other columns letter case may matter, as it does in Buckwalter's transliteration."""


def with_labels_alike(table: Table) -> Table:
    """Give each label of the usual columns its most frequent spelling."""
    return table.with_columns(**{n: _one_spelling(table[n]) for n in _CASELESS if n in table})


def _one_spelling(cells: Sequence[str]) -> list[str]:
    counts = Counter(cells)
    keys = {c: unicodedata.normalize("NFKC", c).casefold().strip(".\u200e\u200f ") for c in counts}
    usual = {keys[c]: c for c in sorted(counts, key=lambda c: (counts[c], -len(c), c.swapcase()))}
    return [usual[keys[cell]] for cell in cells]
