"""The forest plot of the gains, and the controls' scores."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from wazn.packages.report.findings import Comparison, Findings
from wazn.reports.names import Names, of_task
from wazn.reports.section import BLUE, COLUMN, GREEN, GREY, PAGE, SKY, Chart, legend_below
from wazn.reports.sections.forest import draw_forest
from wazn.reports.sections.verdicts import Metric, metric_of
from wazn.reports.wording import capitalised, counted

_COLOURS = {"supported": GREEN, "not-supported": BLUE, "inconclusive": GREY}


def contender(comparison: Comparison) -> str:
    """`K = 4`, or the name of another tool's system."""
    return comparison.selection.system or f"K = {comparison.selection.k}"


def charts(found: Findings, names: Names) -> list[Chart]:
    size = PAGE if len(names.tasks) > 1 else COLUMN, 0.8 + 0.22 * len(found.comparisons)
    caption = "Each Δ with its 95% interval. The dotted line is the smallest gain that matters."
    drawn = [Chart("forest", caption, size, partial(_forest, found, names))]
    for number, task in enumerate(names.tasks, 1):
        if not (rows := [r for r in of_task(found.comparisons, task) if r.controls.count > 1]):
            continue
        caption = f"{names.task(task)}: the controls' scores on test."
        size = COLUMN, 0.6 + 0.75 * len(rows)
        draw = partial(_distributions, rows, metric_of(found))
        drawn.append(Chart(f"controls-{number}", caption, size, draw))
    return drawn


def _forest(found: Findings, names: Names, figure: Any) -> None:
    rows = [
        (f"{names.task(row)}, " * (len(names.tasks) > 1) + contender(row), row.gain, row.verdict)
        for row in found.comparisons
    ]
    margins = [found.settings["margin"]]
    draw_forest(figure, rows, _COLOURS, margins, "Lead over the controls (points)")


def _distributions(rows: Sequence[Comparison], metric: Metric, figure: Any) -> None:
    panels = figure.subplots(len(rows), sharex=True, squeeze=False)[:, 0]
    for axes, row in zip(panels, rows, strict=True):
        scores = 100 * np.array(row.controls.scores).round(9)
        axes.hist(scores, bins=min(30, 4 + len(scores) // 3), color=SKY)
        mean = 100 * metric.of_controls(row)
        axes.axvline(mean, color="black", linestyle=":", label="the controls' mean")
        axes.axvline(100 * metric.of(row.score), color="black", label="selected")
        axes.locator_params("y", nbins=3, integer=True)
        axes.set_title(f"{contender(row)}, {counted(len(scores), 'control')}", loc="left")
    panels[-1].set_xlabel(f"{capitalised(metric.name)} (%)")
    legend_below(figure)
