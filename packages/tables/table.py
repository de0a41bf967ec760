"""A table of text, held by column."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from wazn.packages.errors import InputError, first_few
from wazn.packages.spelling.keys import strip_invisible

_COMPOUND_NAMES = {
    name.replace("_", ""): name
    for name in (
        *("word_index", "sent_id", "sentence_id", "root_candidates", "source_group", "case_clue"),
        *("head_surface", "head_lemma", "head_pos", "head_gender", "head_number", "head_case"),
        *("base_answer", "source_answer", "answer_ending", "sentence_good", "sentence_bad"),
        *("template_ar", "template_translit", "y_true", "y_pred", "doc_id"),
    )
}
"""The columns of two words that mean something to wazn. Any other name stays as it was typed."""


def column_name(text: str) -> str:
    """A column's name without letter case, direction marks or other signs that can't be seen.

    `Word index`, `word-index`, R's `word.index` and `wordIndex` are all `word_index`.
    """
    name = strip_invisible(text).strip().lower()
    return _COMPOUND_NAMES.get(re.sub(r"[\s._-]", "", name), name)


@dataclass(frozen=True)
class Table:
    """Equally long columns of strings, where the empty string is a missing value."""

    columns: Mapping[str, Sequence[str]]
    source: str = "the items"
    lines: Sequence[int] = field(default=(), repr=False)
    """Each row's line in the source file, for messages."""
    files: Sequence[str] = field(default=(), repr=False)
    """Each row's file, if there are several."""
    indents: Mapping[tuple[int, str], int] = field(default_factory=dict, repr=False)
    """By a cell's line and text, the spaces that were trimmed from its start."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> Sequence[str]:
        self.require(name)
        return self.columns[name]

    def require(self, name: str) -> None:
        """Raise an error that lists the columns, unless this is one."""
        if name not in self.columns:
            raise InputError(
                f"There is no column {name!r} in {self.source}. "
                f"Its columns are {first_few(self.columns, 30)}."
            )

    def get(self, name: str) -> Sequence[str]:
        """A column, all missing if the table lacks it."""
        return self.columns[name] if name in self.columns else [""] * len(self)

    def place(self, row: int) -> str:
        """Where a row came from, for a message."""
        spot = f"line {self.lines[row]}" if self.lines else f"item {row + 1}"
        return f"{self.files[row] if self.files else self.source}, {spot}"

    def indent(self, name: str, row: int) -> int:
        """How many spaces stood before a cell's text in the file."""
        return self.indents.get((self.lines[row], self[name][row]), 0) if self.lines else 0

    def with_columns(self, /, **columns: Sequence[str]) -> Self:
        """A copy with columns added or replaced."""
        return replace(self, columns={**self.columns, **columns})

    def take(self, rows: Iterable[int]) -> Self:
        """A copy with these rows, in this order."""
        kept = list(rows)
        return replace(
            self,
            columns={name: [cells[i] for i in kept] for name, cells in self.columns.items()},
            lines=[self.lines[i] for i in kept] if self.lines else (),
            files=[self.files[i] for i in kept] if self.files else (),
        )
