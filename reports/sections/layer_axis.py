"""Figures that run along the layers, with a line for each model and position."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from wazn.packages.arrays import Floats
from wazn.packages.report.findings import About
from wazn.reports.section import COLUMN, Chart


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
