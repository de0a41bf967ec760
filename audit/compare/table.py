"""The test items with each system's answers, and the clusters that the items form."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from wazn.audit.compare.columns import ALIASES
from wazn.audit.compare.files import filled
from wazn.packages import splits
from wazn.packages.errors import InputError, first_few
from wazn.packages.spelling.keys import is_placeholder
from wazn.packages.spelling.roots import root_keys
from wazn.packages.splits.grouping import find_links, roots_of, sentences_of
from wazn.packages.tables.table import Table


@dataclass(frozen=True)
class PredictionTable:
    """The test items, with a column for each system."""

    table: Table
    label: str
    """Empty if there is none, as the answers are right or wrong."""
    group: str
    systems: list[str]
    """The columns that may hold predictions."""
    annotations: Sequence[str] = ()
    """Further columns of true labels, going by their names."""
    is_wide: bool = False
    """Whether nothing but their names and values says which columns are systems."""
    unshared: int = 0
    """The items that were left out since some system's file lacks them."""
    unlabelled: int = 0
    """The items that were left out since they have no true label."""

    def filled(self, name: str) -> Sequence[str]:
        """A column that has a value in every row."""
        return filled(self.table, name)

    def column(self, name: str) -> Sequence[str]:
        """A column about the items, under any of its usual names; empty if there is none."""
        names = [name, *(alias for alias, meant in ALIASES.items() if meant == name)]
        taken = {self.label, *self.systems}
        present = (self.table[n] for n in names if n in self.table and n not in taken)
        return next(present, [""] * len(self.table))

    def sentences(self) -> list[str]:
        """A key for each item's sentence; empty if it has none."""
        return sentences_of(Table({name: self.column(name) for name in ("sentence", "sent_id")}))

    def clusters(self) -> tuple[list[str], int]:
        """Each item's cluster, and the number of items that lack a root.

        Roots are grouped as a split groups them, so an item with none stays with its lemma and
        its word. Any other kind of cluster is taken as spelt.
        """
        cells = self.table[self.group]
        if self.group != "root" and not _holds_roots(cells):
            return list(self.filled(self.group)), 0
        columns = {name: self.column(name) for name in ("surface", "lemma", "root_candidates")}
        items = Table(columns | {"root": cells}, self.table.source, self.table.lines)
        try:
            rootless = roots_of(items).count("")
        except InputError as error:
            raise InputError(
                f"{error} If the column holds something other than roots, call it `group`."
            ) from error
        if rootless == len(items):
            raise InputError(
                f"{items.source}: the column {self.group} holds no root, only "
                f"{first_few(map(repr, sorted(set(cells))))}. Name the clusters with --group."
            )
        links = [
            keys or [(len(columns), str(row + 1), "item")]
            for row, keys in enumerate(find_links(items, "root"))
        ]
        names = [f"{name} {key}" if rank else str(key) for rank, key, name in splits.connect(links)]
        return names, rootless


def _holds_roots(cells: Sequence[str]) -> bool:
    """Whether these are roots in Arabic letters, and not, say, numbered speakers."""
    spellings = [cell for cell in set(cells) if not is_placeholder(cell)]
    if not all(re.search("[\u0621-\u064a]", cell) for cell in spellings):
        return False
    try:
        keys = set(root_keys(spellings))
    except InputError:
        return False
    return 2 * len(keys) >= len(spellings) > 0 and all(2 <= key.count(".") <= 4 for key in keys)
