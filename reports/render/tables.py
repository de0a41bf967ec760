"""A table, defined once for the terminal, the page, CSV, LaTeX and pandas."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

type Spec[Row] = tuple[str, Callable[[Row], Any], Callable[[Any], str] | None]
"""A column's heading, how to get its value from a row, and how to show that, if it is shown."""
Place = Literal["open", "folded", "file"]
"""On the page, behind a click there, or only in the folder of tables."""


@dataclass(frozen=True)
class Column:
    """`values` are for programs, and `shown` is the same for people."""

    heading: str
    values: list[Any]
    shown: list[str] | None

    @property
    def is_text(self) -> bool:
        return any(isinstance(value, str) for value in self.values)


@dataclass(frozen=True)
class ReportTable:
    name: str
    title: str
    note: str
    columns: list[Column]
    place: Place
    brief: Sequence[str]
    """The headings of the columns that a terminal prints; with none, it leaves the table out."""

    def shown_columns(self) -> list[Column]:
        return [column for column in self.columns if column.shown is not None]

    def shown_rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(c.shown for c in self.columns if c.shown is not None), strict=True))

    def value_columns(self) -> Iterator[tuple[str, list[Any]]]:
        """Headings and unrounded values, with an interval in two columns."""
        for column in self.columns:
            if any(isinstance(value, tuple) for value in column.values):
                for index, end in enumerate(("low", "high")):
                    yield f"{column.heading} {end}", [v and v[index] for v in column.values]
            else:
                yield column.heading, column.values


def tabulate[Row](
    name: str,
    title: str,
    note: str,
    rows: Sequence[Row],
    *specs: Spec[Row],
    place: Place = "folded",
    brief: Sequence[str] = (),
) -> ReportTable:
    """Columns with no values are dropped."""
    columns = []
    for heading, get, show in specs:
        values = [get(row) for row in rows]
        if any(value is not None for value in values):
            shown = ["" if value is None else show(value) for value in values] if show else None
            columns.append(Column(heading, values, shown))
    return ReportTable(name, title, note, columns, place, brief)


def stacked(name: str, title: str, parts: Sequence[Any], fields: Sequence[str]) -> ReportTable:
    """A table for programs alone, from records that each hold a bundle's columns as lists."""
    bundles = [part.bundle for part in parts for _ in getattr(part, fields[0])]
    columns = [Column("bundle", bundles, None)]
    columns += [Column(f, [v for part in parts for v in getattr(part, f)], None) for f in fields]
    return ReportTable(name, title, "", columns, "file", ())
