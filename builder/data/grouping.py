"""Which items must stay together when a root, a lemma, a word or a pattern is held out."""

from collections.abc import Callable, Sequence

from wazn.packages import splits
from wazn.packages.spelling.keys import lemma_key, root_key, word_key
from wazn.packages.tables.table import Table

LINKS = {
    "root": ("root", "lemma", "surface"),
    "lemma": ("lemma", "surface"),
    "surface": ("surface",),
    "pattern": ("pattern", "surface"),
}
"""For each thing to hold out, the columns that link items into a group."""

_KEYS: dict[str, Callable[[str], str]] = {
    "root": root_key,
    "lemma": lemma_key,
    "surface": lambda word: word_key(word) or word,  # a lone tatweel or vowel sign is a token too
    "pattern": lemma_key,
}


def keys_of(table: Table, column: str) -> list[str]:
    """A column's values, with spellings of one thing made equal and placeholders empty."""
    return list(map(_KEYS[column], table.get(column)))


def find_groups(table: Table, by: str) -> list[str]:
    """Each item's connected component, named after its first root or whatever else it has.

    A word with several candidate roots links them all, since any of them may be its own. A
    `group` column of the user's links items too.
    """
    columns: dict[str, Sequence[str]] = {name: keys_of(table, name) for name in LINKS[by]}
    if "lemma" in columns:
        # A shadda may go unwritten, so it tells two lemmas apart only where roots vouch for both.
        roots = columns.get("root", [""] * len(table))
        doubtful = {
            word_key(k) for k, root in zip(columns["lemma"], roots, strict=True) if not root
        }
        columns["lemma"] = [
            bare if (bare := word_key(k)) in doubtful else k for k in columns["lemma"]
        ]
    if "held_out" not in table:  # else the groups are those of an earlier `wazn split`
        columns["group"] = table.get("group")
    keys: list[list[splits.Key]] = [
        [
            (rank, key, name)
            for rank, (name, key) in enumerate(zip(columns, own, strict=True))
            if key
        ]
        for own in zip(*columns.values(), strict=True)
    ]
    if by == "root":
        for own, candidates in zip(keys, table.get("root_candidates"), strict=True):
            own.extend((0, key, "root") for key in map(root_key, candidates.split()) if key)
    return [f"{name} {key}" if rank else str(key) for rank, key, name in splits.connect(keys)]
