"""A figure of estimates with their intervals: a row for each name, and a colour for each series."""

from collections.abc import Mapping
from typing import Any

from wazn.packages.report.findings import Interval
from wazn.reports.section import GREY, line_style

type Series = Mapping[str, Mapping[str, tuple[float, Interval]]]
"""By the series' label, and then by the row's."""


def draw_dots(axes: Any, series: Series, reference: float, title: str, scale: float = 1) -> None:
    """`reference` is where a line marks no effect, and `title` names the axis."""
    rows = list(dict.fromkeys(name for points in series.values() for name in points))
    axes.axvline(scale * reference, color=GREY, linewidth=0.8, linestyle=":")
    for index, (label, points) in enumerate(series.items()):
        style, shift = line_style(index), 0.6 * ((index + 0.5) / len(series) - 0.5)
        heights = [rows.index(name) + shift for name in points]
        values, intervals = zip(*points.values(), strict=True)
        lows, highs = ([scale * end for end in ends] for ends in zip(*intervals, strict=True))
        axes.hlines(heights, lows, highs, color=style["color"], linewidth=1.2)
        places = [scale * value for value in values]
        axes.plot(places, heights, linestyle="", markersize=3.5, label=label, **style)
    axes.set_yticks(range(len(rows)), rows)
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=title)
