"""Split pairs so that a direction is tested on words from which it was not learnt."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wazn.builder.data.pair_tables import as_test_items, pair_groups
from wazn.builder.patching.interventions import shared_end, shared_start
from wazn.builder.patching.pairs import MASK, Span
from wazn.packages.errors import InputError
from wazn.packages.patching.scores import OTHER_PAIRS, PAIRS, SIDES
from wazn.packages.runtime.digests import seeded_hash
from wazn.packages.spelling.differences import as_read
from wazn.packages.tables.table import Table

log = logging.getLogger(__name__)

FEWEST = {"train": 4, "dev": 2, "test": 6}
"""Groups. With fewer in test, no exact test could pass."""

_WORD = re.compile(rf"{MASK.pattern}|[\w\u0300-\u036f\u064b-\u065f\u0670]+|\S", re.IGNORECASE)


@dataclass(frozen=True)
class SplitPairs:
    items: Table
    words: Sequence[Mapping[str, Span]]
    """For each pair and prompt, the characters of the words that differ."""


def split_pairs(pairs: Table, others: Table | None, seed: int) -> SplitPairs:
    """Into train, dev and test, by group. If there are `others`, they are the test.

    Pairs whose differing word is the same are one group, whatever the table says. Those that would
    share a group with the test are left out.
    """
    table = pairs if others is None else _joined(pairs, others)
    words = [_differing_words(table, row) for row in range(len(table))]
    texts = [
        [as_read(table[side][row][slice(*spans[side])]).casefold() for side in SIDES]
        for row, spans in enumerate(words)
    ]
    groups = pair_groups(table, texts)
    tested = set(groups[len(pairs) :])
    rows = [row for row, group in enumerate(groups) if row >= len(pairs) or group not in tested]
    if len(rows) < len(table):
        log.info(
            "%d pairs share a word or a group with those of --test-on, and are left out.",
            len(table) - len(rows),
        )
    splits, table = _splits(set(groups) - tested, tested, seed), table.take(rows)
    items = as_test_items(
        table,
        kind=[PAIRS if row < len(pairs) else OTHER_PAIRS for row in rows],
        prompt=table["base"],
        group=[groups[row] for row in rows],
    )
    items = items.with_columns(split=[splits[group] for group in items["group"]])
    return SplitPairs(items, [words[row] for row in rows])


def _splits(groups: set[str], tested: set[str], seed: int) -> dict[str, str]:
    order = sorted(groups, key=lambda group: seeded_hash(seed, f"direction {group}"))
    if tested and len(tested) < FEWEST["test"]:
        raise _too_few("The pairs of --test-on", len(tested), FEWEST["test"])
    test = 0 if tested else max(FEWEST["test"], round(0.4 * len(order)))
    dev = max(FEWEST["dev"], round((len(order) - test) / 3))
    if len(order) - test - dev < FEWEST["train"]:
        needed = FEWEST["train"] + FEWEST["dev"] + (0 if tested else FEWEST["test"])
        raise _too_few("The pairs to learn from" if tested else "The pairs", len(order), needed)
    names = ["test"] * test + ["dev"] * dev + ["train"] * (len(order) - test - dev)
    return dict(zip(order, names, strict=True)) | dict.fromkeys(tested, "test")


def _too_few(pairs: str, groups: int, needed: int) -> InputError:
    return InputError(
        f"{pairs} form {groups} groups, and --direction needs at least {needed}. Pairs that differ "
        "in the same word are one group, so add pairs with other words."
    )


def _joined(pairs: Table, others: Table) -> Table:
    """Two files may use the same id, or the same name for unrelated groups."""
    tables, apart = (pairs, others), pairs.source != others.source
    names = dict.fromkeys(name for table in tables for name in table.columns)
    columns = {name: [*pairs.get(name), *others.get(name)] for name in names}
    if apart:
        columns.pop("id", None)
        tested = [group and f"{group} (test)" for group in others.get("group")]
        columns["group"] = [*pairs.get("group"), *tested]
    lines = [line for table in tables for line in table.lines or range(1, len(table) + 1)]
    files = [file for table in tables for file in table.files or [table.source] * len(table)]
    return Table(columns, pairs.source, lines, files)


def _differing_words(table: Table, row: int) -> dict[str, Span]:
    """From the first that differs to the last. Where one prompt has none, a neighbour joins in."""
    found = {side: list(_WORD.finditer(table[side][row])) for side in SIDES}
    base, source = (tuple(word[0] for word in found[side]) for side in SIDES)
    before, after = len(shared_start(base, source)), shared_end(base, source)
    if before + after == min(len(base), len(source)):
        if before and not MASK.fullmatch(base[before - 1]):
            before -= 1
        else:
            after = max(after - 1, 0)
    spans = {}
    for side, words in found.items():
        differing = words[before : len(words) - after]
        if not differing or any(MASK.fullmatch(word[0]) for word in differing):
            raise InputError(
                f"{table.place(row)}: for --direction, the prompts must differ in some words that "
                "all lie on one side of [MASK]."
            )
        spans[side] = differing[0].start(), differing[-1].end()
    return spans
