"""Repeat the whole procedure, selection included, on new grouped splits."""

from collections import Counter
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from wazn.audit.inference.resampling import t_quantile
from wazn.audit.inference.scoring import MACRO_F1
from wazn.audit.layers.controls import STAGES
from wazn.audit.layers.probing import fit_layer_sets
from wazn.audit.layers.selection import fit_curve
from wazn.audit.parallel.workers import WORKING_BYTES
from wazn.audit.probes.fitting import LayerSet
from wazn.audit.settings import Settings
from wazn.audit.tasks.checks import check_task
from wazn.audit.tasks.task import Task
from wazn.audit.workload import selection_work
from wazn.packages import progress, splits
from wazn.packages.arrays import Floats
from wazn.packages.errors import InputError
from wazn.packages.report.findings import Resplits
from wazn.packages.runtime import checkpoints, forecast
from wazn.packages.runtime.digests import seeded_hash
from wazn.packages.splits.again import split_again

MAX_CONTROLS = 199
"""For each split. The luck of drawing them is part of the spread between splits."""

Run = dict[int, tuple[LayerSet, float]]
"""For each K, one split's selected layers and their gain."""


def resplit(task: Task, settings: Settings) -> list[Resplits]:
    """For each K: the procedure's mean gain, and how stable its choice of layers is."""
    fewer, kept = for_resplits(settings), checkpoints.current()
    runs: list[Run] = []
    each, key = selection_work(task, fewer), _digest(task, fewer) if kept else ""
    with progress.task(f"Re-splitting {settings.resplits} times", settings.resplits) as advance:
        while kept and (row := kept.recall(f"{key}-{len(runs)}")) is not None:
            runs.append(_from_array(row))
            forecast.spared(each)
            advance(1)
        # Each fills a machine's memory allowance. A cluster holds this copy of the task no longer.
        work, indices = partial(_one_split, settings=fewer), range(len(runs), settings.resplits)
        with closing(task.workers.map(work, replace(task), indices, WORKING_BYTES)) as results:
            for index in indices:
                with forecast.part(each):
                    runs.append(next(results))
                if kept:
                    kept.keep(f"{key}-{index}", _as_array(runs[-1], task.layers))
                advance(1)
    overlap = len(task.split("test")) / len(task.split("train", "dev"))
    return [_summarise(task, k, [run[k] for run in runs], overlap) for k in runs[0]]


def for_resplits(settings: Settings) -> Settings:
    """No rank is asked of a re-split, so by default it takes the fewest controls."""
    most = {"auto": STAGES[0], "all": MAX_CONTROLS}.get(str(settings.controls), settings.controls)
    return replace(settings, controls=min(int(most), MAX_CONTROLS))


def _digest(task: Task, settings: Settings) -> str:
    items = {name: list(cells) for name, cells in task.items.columns.items()}
    return checkpoints.digest(task.training().digest, task.target, task.rows, items, settings)


def _as_array(run: Run, layers: int) -> Floats:
    return np.array([[k, gain, *np.isin(range(layers), top)] for k, (top, gain) in run.items()])


def _from_array(rows: Floats) -> Run:
    return {int(k): (tuple(np.flatnonzero(top).tolist()), gain) for k, gain, *top in rows.tolist()}


def _one_split(task: Task, index: int, settings: Settings) -> Run:
    seed = seeded_hash(settings.seed, f"resplit {index}")
    split = split_again(task.items, task.target, seed)
    used = [row for row, name in enumerate(split) if name != splits.UNUSED]
    redrawn = task.with_column("split", split).take(used)
    try:
        check_task(redrawn)
    except InputError as error:
        raise InputError(
            f"Re-split {index + 1} failed, so leave out --resplits. {error}"
        ) from error
    test, outcomes = redrawn.held_out("test"), {}
    training, settings = redrawn.training(), replace(settings, seed=seed)
    curve = fit_curve(redrawn, training, settings)
    for sets in fit_layer_sets(redrawn, training, curve, settings, rivals=False):
        score = test.metrics(sets.predictions[sets.selected][None])[0, MACRO_F1]
        mean = test.metrics(sets.control_predictions())[:, MACRO_F1].mean()
        outcomes[sets.k] = sets.selected, float(score - mean)
    return outcomes


def _summarise(task: Task, k: int, runs: list[tuple[LayerSet, float]], overlap: float) -> Resplits:
    chosen, deltas = [layers for layers, _ in runs], np.array([delta for _, delta in runs])
    # Nadeau and Bengio: the splits share items, so their mean varies more than s²/J says.
    error = np.sqrt((1 / len(runs) + overlap) * deltas.var(ddof=1))
    mean, half = float(deltas.mean()), float(t_quantile(len(runs) - 1) * error)
    counts = Counter(layer for layers in chosen for layer in layers)
    return Resplits(
        bundle=task.bundle,
        target=task.target,
        k=k,
        deltas=deltas.tolist(),
        selected=chosen,
        delta=mean,
        interval=(mean - half, mean + half),
        layer_shares=[counts[layer] / len(runs) for layer in range(task.layers)],
        overlap=float(np.mean([len({*a} & {*b}) for a, b in combinations(chosen, 2)])) / k,
        overlap_by_chance=k / task.layers,
    )
