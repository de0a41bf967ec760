"""Fill in the roots, lemmas and patterns that a table of Arabic words lacks."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from wazn.builder.data.sources import Source, Words
from wazn.builder.data.user_data import Reading
from wazn.builder.data.word_checks import is_of_arabic
from wazn.lexicon.camel import Camel, open_camel
from wazn.lexicon.lookup import FIELDS, look_up, nearest_roots
from wazn.packages import progress
from wazn.packages.errors import InputError, first_few
from wazn.packages.spelling.keys import is_gap, root_key
from wazn.packages.splits.grouping import roots_of
from wazn.packages.tables.table import Table

_WHY_LEFT = {
    "ambiguous": "are ambiguous",
    "unanalysed": "are unanalysed",
    "unfitting": "have no analysis that fits their spelling, lemma, root and pos",
}

log = logging.getLogger(__name__)


def fill_gaps(words: Words, reading: Reading, needed: Sequence[str] = FIELDS) -> Words:
    """Unless `reading` says, a table of Arabic is filled in if a `needed` column has gaps."""
    table = words.table
    if reading.fill is not None:
        return _filled(words, reading.lexicon) if reading.fill else words
    has_gaps = any(not all(_given(table, name)) for name in needed if name in FIELDS)
    if not has_gaps or not is_of_arabic(table):
        return words
    if find_spec("camel_tools"):
        return _filled(words, reading.lexicon)
    if all(table.get("root")) or any(table.get("split")):
        return words
    raise InputError(
        f"{table.place(list(table.get('root')).index(''))} has no root, and camel-tools, which "
        "would look it up, is not installed. Install the [build] extra, or pass --no-fill."
    )


def _given(table: Table, name: str) -> list[str]:
    """A column, in which a root such as `_` or `N/A` is as empty as it means to be."""
    gaps = set(filter(is_gap, set(table.get(name)))) if name == "root" else set()
    return ["" if cell in gaps else cell for cell in table.get(name)]


def _filled(words: Words, lexicon: str | Path | None) -> Words:
    """A gap is filled only if one value fits. The `lookup` column tells what was left, and why."""
    table, camel = words.table, open_camel(lexicon)
    columns = {name: _given(table, name) for name in (*FIELDS, "lookup", "root_candidates")}
    roots, wanted = roots_of(table), list(FIELDS)
    if any(key and "." not in key for key in roots):  # r1, r2 and so on match no real root
        roots, wanted = [""] * len(table), [name for name in FIELDS if name != "root"]
    clues = zip(roots, table.get("lemma"), table.get("pos"), strict=True)

    @cache
    def find(word: str, root: str, lemma: str, pos: str, gaps: tuple[str, ...]) -> dict[str, str]:
        return _new_cells(camel, word, {"root": root, "lemma": lemma, "pos": pos}, gaps)

    filled: Counter[str] = Counter()
    words_by_status = defaultdict(list)
    with progress.task("Looking words up", len(table)) as advance:
        for row, (word, known) in enumerate(zip(table["surface"], clues, strict=True)):
            if gaps := tuple(name for name in wanted if not columns[name][row]):
                for name, cell in find(word, *known, gaps).items():
                    columns[name][row] = cell
                    filled[name] += 1
                words_by_status[columns["lookup"][row].partition(":")[0]].append(word)
            advance(1)
    log.info(
        "%s filled in %s.", camel.name, first_few(f"{filled[name]:,} {name}s" for name in FIELDS)
    )
    for status, why in _WHY_LEFT.items():
        if left := words_by_status[status]:
            message = "%s items %s, so they keep gaps; the `lookup` column lists them all: %s."
            log.warning(message, f"{len(left):,}", why, first_few(dict.fromkeys(left)))
    added = {name: cells for name, cells in columns.items() if any(cells)}
    return replace(
        words, table=table.with_columns(**added), lexicons=(*words.lexicons, Source.of(camel))
    )


def _new_cells(
    camel: Camel, word: str, known: Mapping[str, str], gaps: Sequence[str]
) -> dict[str, str]:
    """What one row gains: its `lookup`, the gaps that one value fits, and any `root_candidates`."""
    found = look_up(camel, word, known)
    cells = {name: found[name][0] for name in gaps if len(found[name]) == 1}
    undecided = [f"{name} {' or '.join(found[name])}" for name in gaps if len(found[name]) > 1]
    roots = found["root"] or nearest_roots(camel, word, known)
    if undecided:
        cells["lookup"] = f"ambiguous: {'; '.join(undecided)}"
    elif cells:
        cells["lookup"] = "filled"
    else:
        cells["lookup"] = "unfitting" if roots and not found["root"] else "unanalysed"
    if "root" in gaps and "root" not in cells and any(map(root_key, roots)):
        cells["root_candidates"] = " ".join(roots)
    return cells
