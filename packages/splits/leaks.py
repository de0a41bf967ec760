"""What a split really holds out, as its items show, whatever it was meant to hold out."""

from collections import Counter
from collections.abc import Sequence

from wazn.packages.errors import InputError, first_few
from wazn.packages.splits.grouping import keys_of, sentences_of
from wazn.packages.tables.table import Table

Keys = Sequence[tuple[str, ...]]


def crossing(keys: Sequence[str], splits: Sequence[str]) -> list[str]:
    """The keys that occur in more than one split."""
    seen = Counter(key for key, _ in set(zip(keys, splits, strict=True)) if key)
    return sorted(key for key, count in seen.items() if count > 1)


def describe_leak(groups: Sequence[str], splits: Sequence[str]) -> str | None:
    """Say which groups cross splits, if any do."""
    leaking = set(crossing(groups, splits))
    if not leaking:
        return None
    tested = sum(g in leaking and s == "test" for g, s in zip(groups, splits, strict=True))
    return (
        f"The split leaks: {len(leaking):,} of {len(set(groups)):,} groups have items in more "
        f"than one split ({first_few(sorted(leaking), 5)}), {tested:,} test items among them. "
        "Scores on those items may reward remembering their relatives."
    )


def describe_shared_sentences(items: Table) -> str | None:
    """Say how many sentences have words in more than one split, if any do."""
    sentences, splits = sentences_of(items), items["split"]
    shared = set(crossing(sentences, splits))
    if not shared:
        return None
    tested = sum(key in shared and s == "test" for key, s in zip(sentences, splits, strict=True))
    return (
        f"The split shares sentences: {len(shared):,} of {len(set(sentences) - {''}):,} have words "
        f"in more than one split, {tested:,} test items among them. A probe can score on those by "
        "recognising the sentence."
    )


def held_out_units(items: Table) -> tuple[str, ...]:
    """What is new in test against train and dev, as singular nouns, such as ("root", "sentence").

    A unit counts if most items on either side have one, and none is on both sides. Of root, lemma
    and word, each of which implies the next, only the first that counts is named; "group" is named
    if nothing else is.
    """
    splits = items["split"]
    words, lemmas = keys_of(items, "surface"), keys_of(items, "lemma")
    crossed = ("pattern", "head", "sentence")
    units = [unit for unit in crossed if _is_new(keys_of(items, unit), splits)]
    if _roots_are_new(items, [words, lemmas]):
        return ("root", *units)
    if "pattern" not in units and _is_new(lemmas, splits, [words]):
        return ("lemma", *units)
    if "pattern" not in units and _is_new(words, splits):
        return ("word", *units)
    groups = [(name,) if name else () for name in items.get("group")]
    return tuple(units or ["group"] * _is_new(groups, splits))


def _roots_are_new(items: Table, finer: Sequence[Keys]) -> bool:
    try:
        return _is_new(keys_of(items, "root"), items["split"], finer)
    except InputError:  # an older bundle may hold roots that nothing can read
        return False


def _is_new(keys: Keys, splits: Sequence[str], finer: Sequence[Keys] = ()) -> bool:
    """An item that lacks a key shares it all the same with an item that has its `finer` key."""
    test = [row for row, split in enumerate(splits) if split == "test"]
    seen = [row for row, split in enumerate(splits) if split in ("train", "dev")]
    for side, other in [(test, seen), (seen, test)]:
        lacking = [row for row in side if not keys[row]]
        if 2 * len(lacking) >= len(side) or any(_meet(f, lacking, other) for f in finer):
            return False
    return not _meet(keys, test, seen)


def _meet(keys: Keys, rows: Sequence[int], others: Sequence[int]) -> bool:
    found = {key for row in rows for key in keys[row]}
    return any(key in found for row in others for key in keys[row])
