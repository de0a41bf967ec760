"""A figure of gains, each with its interval and its verdict."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from wazn.packages.report.findings import Gain
from wazn.reports.section import GREY


def draw_forest(
    figure: Any,
    rows: Sequence[tuple[str, Gain, str]],
    colours: Mapping[str, str],
    margins: Sequence[float],
    title: str,
) -> None:
    """Each row is a label, a gain and a verdict. `title` names the axis."""
    axes = figure.subplots()
    axes.axvline(0, color="black", linewidth=0.6)
    for margin in margins:
        axes.axvline(100 * margin, color=GREY, linewidth=0.8, linestyle=":")
    for y, (_, gain, verdict) in enumerate(rows):
        colour, said = colours[verdict], verdict.replace("-", " ")
        axes.plot(np.multiply(gain.interval, 100), [y, y], color=colour, linewidth=1.6)
        axes.plot(100 * gain.delta, y, "o", color=colour, markersize=4)
        axes.text(1.03, y, said, color=colour, va="center", transform=axes.get_yaxis_transform())
    axes.set_yticks(range(len(rows)), [label for label, *_ in rows])
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=title)
