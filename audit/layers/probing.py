"""Fit every probe of a task. What comes out is predictions, and statistics come later."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import groupby

import numpy as np

from wazn.audit.layers.selection import Curve, choose_probe, draw_controls, fit_curve, top_layers
from wazn.audit.probes.fitting import LayerSet
from wazn.audit.probes.kinds import Probe
from wazn.audit.probes.solvers.plans import spread
from wazn.audit.settings import DEFAULT_K, Settings
from wazn.audit.tasks.task import Task
from wazn.packages.arrays import Ints
from wazn.packages.errors import InputError


@dataclass(frozen=True)
class LayerSets:
    """The k selected layers, their controls and their rivals."""

    k: int
    selected: LayerSet
    tied: LayerSet
    controls: list[LayerSet]
    exhaustive: bool
    rivals: dict[str, LayerSet]
    predictions: dict[LayerSet, Ints]
    probes: dict[LayerSet, Probe]
    """The test predictions of each of those sets, and how each was fitted."""

    def control_predictions(self) -> Ints:
        """[control, test item]."""
        return np.stack([self.predictions[layers] for layers in self.controls])


def set_sizes(task: Task, settings: Settings) -> list[int]:
    """The values of K to audit."""
    if max(settings.sizes, default=1) > task.layers:
        raise InputError(
            f"K = {max(settings.sizes)} is more than the {task.layers} layers of "
            f"{task.items.source}."
        )
    return sorted(set(settings.sizes)) or [k for k in DEFAULT_K if k <= task.layers]


def fit_layer_sets(
    task: Task, settings: Settings, rivals: bool = True
) -> tuple[Curve, list[LayerSets]]:
    """The layer curve, and the sets of layers for each K."""
    training = task.training()
    curve = fit_curve(task, training, settings)
    known = curve.by_set()
    # A penalty suits a set's size, and a rival may be of another size than k.
    probe_for = cache(
        lambda k: curve.probe if k == 1 else choose_probe(task, training, k, settings)
    )
    plans = {}
    for k in set_sizes(task, settings):
        rng = settings.rng(f"controls {k}")
        plans[k] = (
            *top_layers(curve.rankings[settings.rank_by], k),
            draw_controls(range(task.layers), k, settings.controls, rng),
            _rivals(curve, k, settings) if rivals else {},
        )
    needed = {
        k: [selected, *controls, *others.values()]
        for k, (selected, _, controls, others) in plans.items()
    }
    missing = sorted(set().union(*needed.values()) - known.keys(), key=lambda g: (len(g), g))
    # The longest work goes first, so that its estimate is heard soonest.
    runs = (list(same) for _, same in groupby(missing, len))
    for run in sorted(runs, key=lambda run: -len(run) * len(run[0])):
        answers = training.predict(run, task.rows[task.split("test")], probe_for(len(run[0])))
        known.update(zip(run, answers, strict=True))
    return curve, [
        LayerSets(
            k,
            selected,
            tied,
            controls,
            len(controls) == math.comb(task.layers, k),
            others,
            {layers: known[layers] for layers in needed[k]},
            {layers: probe_for(len(layers)) for layers in needed[k]},
        )
        for k, (selected, tied, controls, others) in plans.items()
    ]


def _rivals(curve: Curve, k: int, settings: Settings) -> dict[str, LayerSet]:
    layers = len(curve.dev)
    rivals = {
        "best-single-layer": top_layers(curve.rankings["dev"], 1)[0],
        "evenly-spaced": spread(k, layers),
        "all-layers": tuple(range(layers)),
    }
    others = (name for name in curve.rankings if name != settings.rank_by)
    return rivals | {f"top-by-{name}": top_layers(curve.rankings[name], k)[0] for name in others}
