"""The table of verdicts as a LaTeX float, across one ACL column or, if it needs them, both."""

from wazn.reports.paper.table import MOST_LINES, VerdictTable
from wazn.reports.render.markup import ARABIC_MACRO, ARABIC_NOTE, portable_latex
from wazn.reports.section import COLUMN, PAGE

_POINTS_AN_INCH = 72.27
_GAP = 4
"""The least between two columns, in points."""
_LEAST_LABEL = 55
"""A short table stays in a column, and wraps its labels, if they get this many points."""
_WIDTHS = {
    **dict.fromkeys(" .,", 2.25),
    **dict.fromkeys("ijlt", 2.5),
    **dict.fromkeys("[]()-frI", 3.0),
    **dict.fromkeys("aces", 4.0),
    **dict.fromkeys("0123456789bdghknopquvxy", 4.5),
    **dict.fromkeys("S+=", 5.1),
    **dict.fromkeys("BC", 6.1),
    **dict.fromkeys("KV", 6.5),
}
_WIDEST = 7.5
"""These are in points, of 9-point Times."""


def verdict_float(table: VerdictTable) -> str:
    """It needs only booktabs. The labels get the width that the figures leave."""
    rows = [table.headings, *(row for panel in table.panels for row in panel.rows)]
    labels, *others = (max(map(_width, column)) for column in zip(*rows, strict=True))
    figures = round(sum(others) + _GAP * len(others))
    column, page = (width * _POINTS_AN_INCH - figures for width in (COLUMN, PAGE))
    fits_a_column = labels <= column or (column >= _LEAST_LABEL and len(rows) <= MOST_LINES / 3)
    environment, room = ("table", column) if fits_a_column else ("table*", page)
    alignment = "".join("l" if heading == "Verdict" else "r" for heading in table.headings[1:])
    body = [_line(table.headings, room)]
    for panel in table.panels:
        # With no width of its own, a heading can't stretch the last column.
        heading = _wrapped(rf"\itshape {portable_latex(panel.heading)}", r"\linewidth")
        body += [r"\midrule", rf"\rlap{{{heading}}} \\", *(_line(row, room) for row in panel.rows)]
    caption = portable_latex(table.caption)
    has_arabic = any(r"\waznarabic" in line for line in [*body, caption])
    lines = [
        "% Needs booktabs.",
        *([ARABIC_MACRO] if has_arabic else []),
        rf"\begin{{{environment}}}[tp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{0pt}",
        rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}l{alignment}@{{}}}}",
        r"\toprule",
        *body,
        r"\bottomrule",
        r"\end{tabular*}",
        rf"\caption{{{caption}{ARABIC_NOTE if has_arabic else ''}}}",
        r"\label{tab:verdicts}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join([*lines, ""])


def _line(cells: list[str], room: float) -> str:
    label, *figures = map(portable_latex, cells)
    if _width(cells[0]) > room:
        label = _wrapped(label, f"{room:.0f}pt")
    return " & ".join([label, *figures]) + r" \\"


def _wrapped(text: str, width: str) -> str:
    return rf"\parbox[t]{{{width}}}{{\raggedright {text}\strut}}"


def _width(text: str) -> float:
    return sum(_WIDTHS.get(char, _WIDEST) for char in text)
