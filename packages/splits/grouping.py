"""Which items must stay together when a root, a lemma, a word or a pattern is held out."""

from collections.abc import Callable, Sequence

from wazn.packages.errors import InputError
from wazn.packages.spelling.keys import lemma_key, usual_spellings, word_key
from wazn.packages.spelling.roots import UnreadableRootError, root_keys
from wazn.packages.tables.table import Table

LINKS = {
    "root": ("root", "lemma", "surface"),
    "lemma": ("lemma", "surface"),
    "surface": ("surface",),
    "pattern": ("pattern", "surface"),
}
"""For each thing to hold out, the columns that link items into a group."""

Key = tuple[int | str, ...]


def connect(keys: Sequence[Sequence[Key]]) -> list[Key]:
    """Each item's connected component, where items that share a key are linked.

    Every item needs a key. A component is named by its smallest, so row order doesn't matter.
    """
    parent: dict[Key, Key] = {}

    def find(key: Key) -> Key:
        while parent.setdefault(key, key) != key:
            parent[key] = parent[parent[key]]
            key = parent[key]
        return key

    for linked in keys:
        tops = {find(key) for key in linked}
        parent.update(dict.fromkeys(tops, min(tops)))
    return [find(linked[0]) for linked in keys]


def roots_of(table: Table) -> list[str]:
    """The key of each item's root, which is empty if it has none."""
    try:
        return root_keys(table.get("root"))
    except UnreadableRootError as error:
        raise InputError(f"{table.place(table['root'].index(error.cell))}: {error}") from error


def sentences_of(table: Table) -> list[str]:
    """A key for each item's sentence, from its text or else its `sent_id`; empty if unknown."""
    texts = table.get("sentence")
    keys = {text: word_key(text) for text in set(texts)}
    return [keys[text] or name for text, name in zip(texts, table.get("sent_id"), strict=True)]


def comes_from_head(label: str) -> bool:
    """Whether a column, such as `head_gender`, describes the word that each item depends on."""
    return label.startswith("head_")


def heads_of(table: Table) -> list[str]:
    """A key for each item's head, which heads of one root, lemma or spelling share; or empty."""
    columns = {name: table.get(f"head_{name}") for name in LINKS["root"]}
    links = find_links(Table(columns, table.source, table.lines, table.files), "root")
    names = iter(connect([keys for keys in links if keys]))
    return [" ".join(map(str, next(names))) if keys else "" for keys in links]


def keys_of(table: Table, column: str) -> list[tuple[str, ...]]:
    """Each item's keys in a column, under which the spellings of one thing are equal.

    A placeholder has none. A word with several candidate roots has them all, since any may be its
    root, and a word with a dagger alif has a key for each way of spelling it.
    """
    if column == "root":
        listed = [cell.split() for cell in table.get("root_candidates")]
        spellings = list(dict.fromkeys(root for roots in listed for root in roots))
        candidates = dict(zip(spellings, root_keys(spellings), strict=True))
        return [
            tuple(filter(None, [root, *map(candidates.__getitem__, others)]))
            for root, others in zip(roots_of(table), listed, strict=True)
        ]
    if column in ("sentence", "head"):
        found = sentences_of(table) if column == "sentence" else heads_of(table)
        return [(key,) if key else () for key in found]
    key_of: Callable[[str], str] = _surface_key if column == "surface" else lemma_key
    cells = table.get(column)
    keys = {cell: tuple(filter(None, map(key_of, usual_spellings(cell)))) for cell in set(cells)}
    return [keys[cell] for cell in cells]


def find_links(table: Table, by: str, given: Sequence[str] = ()) -> list[list[Key]]:
    """For each item, all that links it to others, as (rank of the column, key, column).

    `given` is the user's own name for each item's group.
    """
    columns = {name: keys_of(table, name) for name in LINKS[by]}
    if "lemma" in columns:
        # A shadda may go unwritten, so it tells two lemmas apart only where roots vouch for both.
        roots = roots_of(table) if by == "root" else [""] * len(table)
        pairs = zip(columns["lemma"], roots, strict=True)
        doubtful = {word_key(key) for keys, root in pairs if not root for key in keys}
        columns["lemma"] = [
            tuple(bare if (bare := word_key(key)) in doubtful else key for key in keys)
            for keys in columns["lemma"]
        ]
    if given:
        columns["group"] = [(name,) if name else () for name in given]
    return [
        [(rank, key, name) for rank, name in enumerate(columns) for key in columns[name][row]]
        for row in range(len(table))
    ]


def find_groups(table: Table, by: str, given: Sequence[str] = ()) -> list[str]:
    """Each item's connected component, named after its first root or whatever else it has."""
    components = connect(find_links(table, by, given))
    return [f"{name} {key}" if rank else str(key) for rank, key, name in components]


def _surface_key(word: str) -> str:
    return word_key(word) or word  # a lone tatweel or vowel sign is a token too
