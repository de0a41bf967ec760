"""The names of the three splits, and a name for a whole assignment of items to them."""

import hashlib
import json

from wazn.packages.spelling.keys import word_key
from wazn.packages.tables.table import Table

SPLITS = ("train", "dev", "test")
UNUSED = "unused"
"""The split of an item whose root went to one split, and its sentence or pattern to another."""

FOLDS = 7
MOST_FOLDED_ITEMS = 3_000
"""Up to this many labelled items, an audit tests each once, in folds, if wazn made their split."""

_SPELLINGS = {
    **dict.fromkeys(["train", "training", "trn"], "train"),
    **dict.fromkeys(["dev", "devel", "development", "val", "valid", "validation"], "dev"),
    **dict.fromkeys(["test", "testing", "tst"], "test"),
}


def split_name(text: str) -> str | None:
    """`train`, `dev` or `test` for their usual spellings, such as `Validation`; otherwise None."""
    return _SPELLINGS.get(word_key(text))


def split_sha256(items: Table) -> str:
    """A digest of which item is in which group and split."""
    columns = [list(items.get(name)) for name in ("id", "surface", "split", "group")]
    return hashlib.sha256(json.dumps(columns).encode()).hexdigest()
