"""What a section of a report is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from wazn.reports.render.tables import ReportTable

COLUMN, PAGE = 3.03, 6.3
"""The widths of a column and of a page's text in the ACL's style, in inches."""

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#cc79a7",
    "#56b4e9",
)
GREY = "#777777"

GRAVE = (
    "prompt-reveals-labels",
    "group-crosses-splits",
    "sentence-crosses-splits",
    "matched-on-shared-items",
)
"""Warnings that change what the verdicts mean, and so stand above them."""

Tone = Literal["yes", "no", "unsure", "fault", "plain"]
"""Only a fault is alarming. A plain "no" is a finding like any other."""


@dataclass(frozen=True)
class Answer:
    """The answer in one sentence, what it rests on, and the verdict if there is one."""

    headline: str
    detail: str = ""
    tone: Tone = "plain"
    verdict: str = ""
    cause: str = ""
    """The part of `detail` that other answers may share, which a section then says only once."""


@dataclass(frozen=True)
class Chart:
    """A figure that is yet to be drawn. `draw` fills an empty matplotlib figure of this size."""

    name: str
    caption: str
    size: tuple[float, float]
    draw: Callable[[Any], None]


@dataclass(frozen=True)
class Section:
    """One question, with all that the report has to say on it."""

    question: str
    answers: Sequence[Answer]
    introduction: str = ""
    limits: Sequence[str] = ()
    """What the answers don't show."""
    tables: Sequence[ReportTable] = ()
    charts: Sequence[Chart] = ()


def line_style(index: int) -> dict[str, str]:
    """For the lines of one figure. Markers tell them apart in grey print."""
    colours, markers = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, "black"), "os^vD<>p"
    return {"color": colours[index % len(colours)], "marker": markers[index % len(markers)]}


def draw_curve(
    axes: Any, x: Any, y: Sequence[float], intervals: Sequence[tuple[float, float]], **style: Any
) -> None:
    """Fractions as percentages, inside the band of their intervals."""
    low, high = ([100 * end for end in ends] for ends in zip(*intervals, strict=True))
    axes.fill_between(x, low, high, color=style["color"], alpha=0.13, linewidth=0)
    axes.plot(x, [100 * value for value in y], **style)


def legend_below(figure: Any, columns: int = 2) -> None:
    """One legend for all of a figure's panels."""
    # matplotlib's own gathering would drop a model whose name starts with an underscore.
    lines = {
        line.get_label(): line
        for axes in figure.axes
        for line in axes.lines
        if not line.get_label().startswith("_child")
    }
    labels = [f" {label}" for label in lines]
    figure.legend(lines.values(), labels, loc="outside lower center", ncols=columns)
