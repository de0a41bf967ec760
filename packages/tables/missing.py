"""Missing values as R, pandas and Excel write them, which must not be taken for classes."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable

from wazn.packages.errors import first_few
from wazn.packages.tables.table import Table

_NEVER_LABELS = frozenset(
    {"<NA>", "NaT", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN", "#NA", "#N/A N/A"}
    | {"#N/A", "#VALUE!", "#REF!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
    | {"#NV", "#N/D", "#N/B", "#YOK"}  # Excel's #N/A in German, Spanish, Dutch and Turkish
)
_MAYBE_LABELS = frozenset({"NA", "N/A", "n/a", "NaN", "nan", "None", "NULL", "null"})
MISSING = _NEVER_LABELS | _MAYBE_LABELS
"""Letter case counts, as it does for pandas: CAMeL's `na` and a typed `none` are labels."""

log = logging.getLogger(__name__)


def without_missing(table: Table, columns: Iterable[str], not_missing: Collection[str]) -> Table:
    """Empty the cells of these columns that only say that there is no value, and warn of them.

    `not_missing` has the spellings that the user means as labels, by the option `--not-missing`.
    A cell that spells its row's word, such as the lemma of "null", is no missing value either.
    """
    spellings, words = MISSING - set(not_missing), table.get("surface")
    found: Counter[str] = Counter()
    emptied = {}
    for name in columns:
        if spellings.isdisjoint(table.get(name)):
            continue
        cells = list(table[name])
        for row, cell in enumerate(cells):
            if cell in spellings and cell.casefold() != words[row].casefold():
                found[cell] += 1
                cells[row] = ""
                emptied[name] = cells
    if not found:
        return table
    advice = ""
    if doubtful := [cell for cell in found if cell in _MAYBE_LABELS]:
        advice = f" If that is a real label, keep it with --not-missing {','.join(doubtful)}."
    log.warning(
        "%s: %s counts as missing and forms no class, in %s of the cells of %s.%s",
        table.source, " or ".join(found), f"{found.total():,}", first_few(emptied), advice,
    )  # fmt: skip
    return table.with_columns(**emptied)
