"""Figures that run along the layers, with a line for each model and position."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from wazn.packages.arrays import Floats
from wazn.packages.report.findings import About, Findings, Interval, Peak, StudyCurve
from wazn.reports.names import of_task
from wazn.reports.section import COLUMN, Chart
from wazn.reports.wording import listed


def charts_by_target(
    name: str, caption: str, tasks: Sequence[About], draw: Callable[[Sequence[About], Any], None]
) -> list[Chart]:
    """A chart for each target, on which `draw` lays that target's tasks over each other."""
    charts = []
    for number, target in enumerate(dict.fromkeys(task.target for task in tasks), 1):
        alike = [task for task in tasks if task.target == target]
        size = COLUMN, 2.3 + 0.08 * len(alike)
        charts.append(Chart(f"{name}-{number}", caption, size, partial(draw, alike)))
    return charts


def peak_of(found: Findings, curve: About) -> Peak | None:
    """That of a task's layers, or of a study's curve. Earlier reports have none."""
    peaks = of_task(found.peaks, curve)
    if isinstance(curve, StudyCurve):
        asked = curve.kind, curve.lexicality, curve.site
        return next((p for p in peaks if (p.kind, p.lexicality, p.site) == asked), None)
    return next((peak for peak in peaks if peak.kind is None), None)


def band_at(found: Findings, curve: About, layer: int) -> Interval | None:
    peak = peak_of(found, curve)
    return peak.band[layer] if peak else None


def layer_runs(layers: Sequence[int]) -> str:
    """`layer 6`, or `layers 2 and 4 to 10`."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(layers), lambda p: p[1] - p[0])]
    parts = [p for run in runs for p in ([f"{run[0]} to {run[-1]}"] if run[2:] else map(str, run))]
    return f"layer{'s' * (len(layers) > 1)} {listed(parts)}"


def where_it_peaks(peak: Peak) -> str:
    """A clause that claims no more than the test set shows."""
    if len(peak.layers) == 1:
        return f"{layer_runs(peak.layers)} is better than every other"
    if len(peak.layers) == len(peak.band):
        return f"none of {layer_runs(peak.layers)} can be told from the best"
    return f"{layer_runs(peak.layers)} can't be told from the best"


def label_layers(axes: Any, depths: Sequence[int], embeddings: bool = False) -> list[Floats]:
    """Label the x-axis, and give each model's places on it: its embeddings', then its layers'.

    Models of different depths share the axis by their relative depth.
    """
    if len(set(depths)) > 1:
        axes.set_xlabel("Relative depth")
        return [np.linspace(0, 1, depth + 1) for depth in depths]
    step = -(-depths[0] // 8)
    ticks = {layer: str(layer) for layer in range(step - 1 if embeddings else 0, depths[0], step)}
    ticks |= {-1: "emb."} if embeddings else {}
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set_xlabel("Layer")
    return [np.arange(-1.0, depth) for depth in depths]


def ring_peak(axes: Any, x: Any, scores: Sequence[float], peak: Peak, colour: str) -> None:
    """Mark the layers that can't be told from the best. `x` and `scores` cover every layer."""
    places, heights = np.array([x, scores])[:, list(peak.layers)]
    axes.scatter(places, 100 * heights, s=26, facecolors="none", edgecolors=colour, linewidths=0.6)
