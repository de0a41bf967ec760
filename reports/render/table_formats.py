"""Tables as CSV and LaTeX, in which users' text stays text."""

from pathlib import Path

from wazn.packages.tables.files import write_rows
from wazn.reports.render.markup import latex
from wazn.reports.render.tables import ReportTable


def write_csv(table: ReportTable, path: Path) -> None:
    """Unrounded fractions, with an interval in two columns."""
    columns = [[heading, *values] for heading, values in table.value_columns()]
    write_rows(path, zip(*columns, strict=True))


def write_latex(table: ReportTable, path: Path) -> None:
    """A booktabs `tabular`, with the figures as the page shows them."""
    rows = [[column.heading for column in table.shown_columns()], *table.shown_rows()]
    head, *body = (" & ".join(map(latex, row)) + r" \\" for row in rows)
    alignment = "".join("l" if column.is_text else "r" for column in table.shown_columns())
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule", *body]
    path.write_text("\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""]), encoding="utf-8")
