"""The forest plot of the gains, and the controls' scores."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from wazn.packages.report.findings import Comparison, Findings
from wazn.reports.names import Names, of_task
from wazn.reports.section import BLUE, COLUMN, GREEN, GREY, PAGE, SKY, Chart, legend_below

_COLOURS = {"supported": GREEN, "not-supported": BLUE, "inconclusive": GREY}


def contender(comparison: Comparison) -> str:
    """`K = 4`, or the name of another tool's system."""
    return comparison.selection.system or f"K = {comparison.selection.k}"


def charts(found: Findings, names: Names) -> list[Chart]:
    size = PAGE if len(names.tasks) > 1 else COLUMN, 0.8 + 0.22 * len(found.comparisons)
    caption = "Each Δ with its 95% interval. The dotted line is the smallest gain that matters."
    drawn = [Chart("forest", caption, size, partial(_forest, found, names))]
    for number, task in enumerate(names.tasks, 1):
        rows = of_task(found.comparisons, task)
        caption = f"{names.task(task)}: the controls' scores on test."
        size = COLUMN, 0.6 + 0.75 * len(rows)
        drawn.append(Chart(f"controls-{number}", caption, size, partial(_distributions, rows)))
    return drawn


def _forest(found: Findings, names: Names, figure: Any) -> None:
    axes, rows = figure.subplots(), found.comparisons
    axes.axvline(0, color="black", linewidth=0.6)
    axes.axvline(100 * found.settings["margin"], color=GREY, linewidth=0.8, linestyle=":")
    for y, row in enumerate(rows):
        colour, verdict = _COLOURS[row.verdict], row.verdict.replace("-", " ")
        axes.plot(np.multiply(row.gain.interval, 100), [y, y], color=colour, linewidth=1.6)
        axes.plot(100 * row.gain.delta, y, "o", color=colour, markersize=4)
        axes.text(1.03, y, verdict, color=colour, va="center", transform=axes.get_yaxis_transform())
    prefixes = [f"{names.task(row)}, " * (len(names.tasks) > 1) for row in rows]
    axes.set_yticks(
        range(len(rows)), [p + contender(r) for p, r in zip(prefixes, rows, strict=True)]
    )
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel="Lead over the controls (points)")


def _distributions(rows: Sequence[Comparison], figure: Any) -> None:
    panels = figure.subplots(len(rows), sharex=True, squeeze=False)[:, 0]
    for axes, row in zip(panels, rows, strict=True):
        scores = 100 * np.array(row.controls.scores).round(9)
        axes.hist(scores, bins=min(30, 4 + len(scores) // 3), color=SKY)
        mean = 100 * row.controls.mean_macro_f1
        axes.axvline(mean, color="black", linestyle=":", label="the controls' mean")
        axes.axvline(100 * row.score.macro_f1, color="black", label="selected")
        axes.locator_params("y", nbins=3, integer=True)
        axes.set_title(
            f"{contender(row)}, {len(scores):,} control{'s' * (len(scores) > 1)}", loc="left"
        )
    panels[-1].set_xlabel("Macro-F1 (%)")
    legend_below(figure)
