"""Fit every probe of a task. What comes out is predictions, and statistics come later."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby

import numpy as np

from wazn.audit.inference.scoring import MACRO_F1
from wazn.audit.layers.controls import ControlRule
from wazn.audit.layers.selection import Curve, choose_probe, top_layers
from wazn.audit.probes.fitting import LayerSet, TrainingSet
from wazn.audit.probes.kinds import Probe
from wazn.audit.probes.solvers.plans import spread
from wazn.audit.settings import DEFAULT_K, Settings
from wazn.audit.tasks.task import Task
from wazn.packages.arrays import Floats, Ints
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


def control_rule(task: Task, settings: Settings) -> ControlRule:
    return ControlRule(settings, task.layers, task.size, len(task.split("test")))


def fit_layer_sets(
    task: Task, training: TrainingSet, curve: Curve, settings: Settings, rivals: bool = True
) -> list[LayerSets]:
    """The sets of layers for each K."""
    known, test, rows = curve.by_set(), task.held_out("test"), task.rows[task.split("test")]
    # A penalty suits a set's size, and a rival may be of another size than k.
    probe_for = cache(
        lambda k: curve.probe if k == 1 else choose_probe(task, training, k, settings)
    )

    def predict(sets: Sequence[LayerSet]) -> dict[LayerSet, Ints]:
        missing = sorted(set(sets) - known.keys(), key=lambda layers: (len(layers), layers))
        for k, same in groupby(missing, len):
            run = list(same)
            known.update(zip(run, training.predict(run, rows, probe_for(k)), strict=True))
        return {layers: known[layers] for layers in sets}

    def of_size(k: int) -> LayerSets:
        selected, tied = top_layers(curve.rankings[settings.rank_by], k)
        others = _rivals(curve, k, settings) if rivals else {}

        def scores(sets: Sequence[LayerSet]) -> Floats:
            # Rivals of the same size share these sets' products.
            answers = predict(
                [*sets, *(one for one in others.values() if len(one) == len(sets[0]))]
            )
            return test.metrics(np.stack([answers[layers] for layers in sets]))[:, MACRO_F1]

        controls = control_rule(task, settings).choose(selected, scores)
        predictions = predict([selected, *controls, *others.values()])
        probes = {layers: probe_for(len(layers)) for layers in predictions}
        exhaustive = len(controls) == math.comb(task.layers, k)
        return LayerSets(k, selected, tied, controls, exhaustive, others, predictions, probes)

    return list(map(of_size, set_sizes(task, settings)))


def _rivals(curve: Curve, k: int, settings: Settings) -> dict[str, LayerSet]:
    layers = len(curve.dev)
    rivals = {
        "best-single-layer": top_layers(curve.rankings["dev"], 1)[0],
        "evenly-spaced": spread(k, layers),
        "all-layers": tuple(range(layers)),
    }
    others = (name for name in curve.rankings if name != settings.rank_by)
    return rivals | {f"top-by-{name}": top_layers(curve.rankings[name], k)[0] for name in others}
