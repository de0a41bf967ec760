"""Three lexicons' lists of roots. Any one of them alone lets many real roots pass as nonce."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib import resources
from itertools import product
from pathlib import Path
from weakref import WeakKeyDictionary

from wazn.lexicon.camel import Camel
from wazn.lexicon.errors import LexiconError
from wazn.lexicon.transliteration import ANY_WEAK, WEAK, parse_root
from wazn.packages.runtime.digests import file_sha256

_EXAMPLES = 3


@dataclass(frozen=True)
class Inventory:
    """A lexicon's triliteral roots, each with the words that it lists under it."""

    name: str
    sha256: str
    licence: str
    credit: str
    roots: dict[str, list[str]]


@dataclass(frozen=True)
class Evidence:
    """A lexicon lists the root, as `entry`, where `#` is any weak radical."""

    source: str
    entry: str
    words: list[str]


_loaded: WeakKeyDictionary[Camel, list[Inventory]] = WeakKeyDictionary()


def load_inventories(camel: Camel) -> list[Inventory]:
    """CAMeL's roots, Arramooz's and Tashaphyne's. They are kept for as long as `camel` is."""
    if camel not in _loaded:
        _loaded[camel] = _read_inventories(camel)
    return _loaded[camel]


def _read_inventories(camel: Camel) -> list[Inventory]:
    from tashaphyne import roots_const

    stems = (
        (stem.get("root", ""), lemma)
        for lemma, entries in camel.database.lemma_hash.items()
        for stem in entries
    )
    file = Path(str(resources.files("arramooz") / "data" / "arabicdictionary.sqlite"))
    with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as database:
        query = "select root, vocalized from verbs union all select root, vocalized from nouns"
        arramooz = _index(database.execute(query))
    listed = Path(roots_const.__file__)
    credit = "Taha Zerrouki"
    return [
        Inventory(camel.name, camel.sha256, camel.licence, camel.credit, _index(stems)),
        Inventory("Arramooz", file_sha256(file), "GPL-3.0", credit, arramooz),
        Inventory(
            "Tashaphyne",
            file_sha256(listed),
            "GPL-3.0",
            credit,
            _index((r, "") for r in roots_const.ROOTS),
        ),
    ]


def attest(root: str, inventories: Sequence[Inventory]) -> list[Evidence]:
    """What the lexicons know of a root. No evidence means unattested here, not non-existent."""
    choices = [WEAK + ANY_WEAK if c == ANY_WEAK else c + ANY_WEAK * (c in WEAK) for c in root]
    return [
        Evidence(inventory.name, entry, inventory.roots[entry][:_EXAMPLES])
        for inventory in inventories
        for entry in map("".join, product(*choices))
        if entry in inventory.roots
    ]


def _index(pairs: Iterable[tuple[str | None, str]]) -> dict[str, list[str]]:
    listed: dict[str, dict[str, None]] = defaultdict(dict)
    for field, word in pairs:
        listed[field or ""][word] = None
    roots: dict[str, list[str]] = {}
    for field, words in listed.items():
        for spelling in re.split("[،;]", field):  # an entry may name two roots
            try:
                root = parse_root(re.sub(r"[.\s]", "", spelling), "arabic")
            except LexiconError:  # a placeholder, or a root of another length
                continue
            roots.setdefault(root, []).extend(filter(None, words))
    return roots
