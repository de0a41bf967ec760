"""Repeat the whole procedure, selection included, on new grouped splits."""

from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from wazn.audit.inference.resampling import t_quantile
from wazn.audit.inference.scoring import MACRO_F1
from wazn.audit.layers.controls import STAGES
from wazn.audit.layers.probing import control_rule, fit_layer_sets, set_sizes
from wazn.audit.parallel.workers import WORKING_BYTES
from wazn.audit.probes.fitting import LayerSet
from wazn.audit.settings import Settings
from wazn.audit.tasks.checks import check_task
from wazn.audit.tasks.task import Task
from wazn.packages import progress, splits
from wazn.packages.errors import InputError
from wazn.packages.report.findings import Resplits
from wazn.packages.runtime.digests import seeded_hash
from wazn.packages.splits.again import split_again

MAX_CONTROLS = 199
"""For each split. The luck of drawing them is part of the spread between splits."""


def resplit(task: Task, settings: Settings, seconds: float) -> list[Resplits]:
    """For each K: the procedure's mean gain, and how stable its choice of layers is.

    `seconds` is what the audit of the given split took.
    """
    fewer, runs = for_resplits(settings), []
    title = f"Re-splitting {settings.resplits} times"
    share = _effort(task, fewer) / _effort(task, settings)
    progress.announce(title, settings.resplits * share * seconds)
    with progress.task(title, settings.resplits) as advance:
        # Each fills a machine's memory allowance. A cluster holds this copy of the task no longer.
        work, indices = partial(_one_split, settings=fewer), range(settings.resplits)
        for run in task.workers.map(work, replace(task), indices, WORKING_BYTES):
            runs.append(run)
            advance(1)
    overlap = len(task.split("test")) / len(task.split("train", "dev"))
    return [_summarise(task, k, [run[k] for run in runs], overlap) for k in runs[0]]


def for_resplits(settings: Settings) -> Settings:
    """No rank is asked of a re-split, so by default it takes the fewest controls."""
    most = {"auto": STAGES[0], "all": MAX_CONTROLS}.get(str(settings.controls), settings.controls)
    return replace(settings, controls=min(int(most), MAX_CONTROLS))


def _effort(task: Task, settings: Settings) -> int:
    """The layers in all the layer sets that are fitted."""
    sizes = {1, *set_sizes(task, settings)}
    return sum(k * control_rule(task, settings).stages(k)[0] for k in sizes)


def _one_split(task: Task, index: int, settings: Settings) -> dict[int, tuple[LayerSet, float]]:
    """For each K, the selected layers and its gain."""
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
    for contest in fit_layer_sets(redrawn, replace(settings, seed=seed), rivals=False)[1]:
        score = test.metrics(contest.predictions[contest.selected][None])[0, MACRO_F1]
        mean = test.metrics(contest.control_predictions())[:, MACRO_F1].mean()
        outcomes[contest.k] = contest.selected, float(score - mean)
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
