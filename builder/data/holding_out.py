"""What a new split keeps apart."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from wazn.builder.data.word_checks import is_of_arabic
from wazn.packages.errors import InputError, first_few
from wazn.packages.splits.grouping import (
    LINKS,
    comes_from_head,
    heads_of,
    keys_of,
)
from wazn.packages.tables.table import Table

HOLD_OUTS = (*LINKS, "root+pattern")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class HoldOut:
    """What a new split keeps apart, and in which proportions."""

    by: str = "root"
    target: str = "pos"
    """The column whose classes each split gets its share of."""
    shares: Sequence[float] = (70, 15, 15)
    seed: int = 17
    share_sentences: bool = False

    def __post_init__(self) -> None:
        if self.by not in HOLD_OUTS:
            raise InputError(f"Can't hold out {self.by!r}. The choices are {first_few(HOLD_OUTS)}.")
        if len(self.shares) != 3 or not all(0 < share < float("inf") for share in self.shares):
            raise InputError(f"The shares {first_few(self.shares)} are not three positive numbers.")

    @property
    def percentages(self) -> list[float]:
        """Worked out exactly, so that 0.7, 0.2 and 0.1 give the very split of 70, 20 and 10."""
        parts = [Fraction(str(share)) for share in self.shares]
        return [float(100 * part / sum(parts)) for part in parts]

    @property
    def columns(self) -> list[str]:
        """Those that the split goes by."""
        return ["root", "lemma", self.target, *self.by.split("+")]

    @property
    def grouped_by(self) -> str:
        return self.by.partition("+")[0]

    def suited_to(self, table: Table) -> HoldOut:
        """In another script than Arabic no root can be looked up, so the next best is held out."""
        if self.by != "root" or is_of_arabic(table) or any(keys_of(table, "root")):
            return self
        if any(keys_of(table, "lemma")):
            log.info("%s is not in Arabic and has no roots, so lemmas are held out.", table.source)
            return replace(self, by="lemma")
        log.warning(
            "%s is not in Arabic and has no roots or lemmas, so only the words themselves are held "
            "out, and two forms of one word may be in different splits. Add a lemma column.",
            table.source,
        )
        return replace(self, by="surface")


def heads_to_hold_out(table: Table, target: str) -> list[str]:
    """A probe could learn a label of the head by recognising the head. Empty for other labels."""
    if not comes_from_head(target):
        return []
    if not any(heads := heads_of(table)):
        log.warning("%s has no head_lemma or head_surface, so heads aren't held out.", table.source)
        return []
    return heads
