"""Make a new split of a table's items, and say what it cost or why it can't be used."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from wazn.builder.data.holding_out import HoldOut
from wazn.packages.errors import InputError, first_few
from wazn.packages.spelling.keys import is_gap
from wazn.packages.splits import SPLITS, UNUSED, assign_crossed, crossing
from wazn.packages.splits.grouping import (
    LINKS,
    find_groups,
    find_links,
    keys_of,
    sentences_of,
)
from wazn.packages.splits.rare_classes import with_rare_classes_tested
from wazn.packages.tables.table import Table

_TRIAL_SIZE = 50
"""Fewer items than this can only be a trial, since no split of them could settle anything."""

log = logging.getLogger(__name__)


def new_split(
    table: Table, groups: Sequence[str], heads: Sequence[str], plan: HoldOut
) -> list[str]:
    """Each item's split, or `UNUSED`."""
    _check_possible(table, groups, plan)
    patterns = find_groups(table, "pattern") if "+" in plan.by else ()
    sentences = [""] * len(table) if plan.share_sentences else sentences_of(table)
    labels = table.get(plan.target)
    split = assign_crossed(
        groups,
        labels,
        plan.percentages,
        plan.seed,
        patterns=patterns,
        sentences=sentences,
        heads=heads,
    )
    if len(table) < _TRIAL_SIZE and not set(SPLITS) <= set(split) and crossing(sentences, groups):
        log.warning(
            "%s has too few sentences for three splits, so the splits share them. That serves for "
            "trying wazn out, but not for a study.",
            table.source,
        )
        return new_split(table, groups, heads, replace(plan, share_sentences=True))
    units = {"pattern": patterns, "head": heads, "sentence": sentences}
    others = [name for name, keys in units.items() if keys and crossing(keys, groups)]
    # Each root is in one split only, so a split can't share roots out as it does other classes.
    is_balanced = plan.target not in LINKS[plan.grouped_by]
    if is_balanced and not others and not patterns:
        split = with_rare_classes_tested(groups, labels, split)
    _check_sizes(table, groups, split, plan, others)
    if is_balanced:
        _report_untested(labels, split, plan)
    if unused := split.count(UNUSED):
        log.warning(
            "%s of %s items are unused, since their %s went to one split and their %s to another. "
            "That leaves %s.",
            f"{unused:,}", f"{len(split):,}", plan.grouped_by, " or ".join(others), _sizes(split),
        )  # fmt: skip
    return split


def _report_untested(labels: Sequence[str], split: Sequence[str], plan: HoldOut) -> None:
    tested = {label for label, name in zip(labels, split, strict=True) if name == "test"}
    sizes = Counter(label for label in labels if label and label not in tested)
    if sizes:
        log.warning(
            "No item of test has the %s %s, so a score on this split says nothing of those. "
            "Add such words, with more %ss.",
            plan.target,
            first_few(f"{label} ({size:,} of all items)" for label, size in sizes.most_common()),
            plan.grouped_by,
        )


def _check_possible(table: Table, groups: Sequence[str], plan: HoldOut) -> None:
    for column in plan.by.split("+"):
        if any(keys_of(table, column)) or any(table.get("source_group")):
            continue
        if column != "root" or all(map(is_gap, set(table.get("root")))):
            raise InputError(
                f"{table.source} gives no {column} for any item, so none can be held out. Add a "
                f"{column} column, or hold out something else with --by."
            )
        log.warning(
            "No word of %s has a root, so only lemmas and words are held out.", table.source
        )
    if (count := len(set(groups))) < len(SPLITS):
        cause = (
            "Add more words." if len(table) < _TRIAL_SIZE else _largest_group(table, groups, plan)
        )
        raise InputError(
            f"Three splits need three groups, and the items of {table.source} form {count} "
            f"({first_few(sorted(set(groups)))}). {cause}"
        )


def _check_sizes(
    table: Table, groups: Sequence[str], split: Sequence[str], plan: HoldOut, others: Sequence[str]
) -> None:
    """Refuse a split that gets under a quarter of its share, unless that is plenty all the same."""
    sizes, used = Counter(split), len(split) - split.count(UNUSED)
    shares = dict(zip(SPLITS, plan.shares, strict=True))
    filled = {name: sizes[name] * sum(plan.shares) / (shares[name] * used or 1) for name in SPLITS}
    name = min(SPLITS, key=filled.__getitem__)
    if filled[name] >= 0.5 or (sizes[name] and used < _TRIAL_SIZE):
        return
    if others and 2 * max(Counter(groups).values()) < len(groups):
        cause = (
            f"Too few items have their {plan.grouped_by} and their {' and '.join(others)} in one "
            f"split. Add more {others[-1]}s, or hold out less with "
            f"{'--share-sentences' if 'sentence' in others else '--by'}."
        )
    else:
        cause = _largest_group(table, groups, plan)
    if filled[name] < 0.25 and sizes[name] < 200:
        raise InputError(
            f"The split of {table.source} would leave {name} nearly empty: {_sizes(split)}. {cause}"
        )
    log.warning("The split gives %s under half of its share: %s. %s", name, _sizes(split), cause)


def _sizes(split: Sequence[str]) -> str:
    return ", ".join(f"{split.count(name):,} in {name}" for name in SPLITS)


def _largest_group(table: Table, groups: Sequence[str], plan: HoldOut) -> str:
    """What holds the largest group together, and what the user can do about it."""
    largest, size = Counter(groups).most_common(1)[0]
    members = table.take(row for row, group in enumerate(groups) if group == largest)
    links = find_links(members, plan.grouped_by, members.get("source_group"))
    items_by_link = Counter(link for item in links for link in set(item))
    (_, key, column), count = items_by_link.most_common(1)[0]
    start = f"One group holds {size:,} of the {len(groups):,} items"
    if 2 * count > size:
        return (
            f"{start}, and {count:,} of them have the {column} {key}. If that stands for a missing "
            "value, leave those cells empty; otherwise add other words, or choose another --by."
        )
    if len(set(members.get("source_group")) - {""}) > 1:
        return (
            f"{start}, because the values of your `group` column share {plan.grouped_by}s, which "
            "chains them together. Drop or rename that column, or choose another --by."
        )
    if any(members.get("root_candidates")):
        return (
            f"{start}, because words with several possible roots chain those roots together. Give "
            "their roots or lemmas, or choose another --by."
        )
    return (
        f"{start}, because words that share a {' or a '.join(LINKS[plan.grouped_by])} form a "
        "chain. Choose another --by."
    )
