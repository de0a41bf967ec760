"""Repeat the whole procedure, selection included, on new grouped splits."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np

from wazn.audit.inference.resampling import t_quantile
from wazn.audit.inference.scoring import MACRO_F1
from wazn.audit.probes.fitting import Group
from wazn.audit.probing import fit_contests, group_sizes
from wazn.audit.settings import Settings
from wazn.audit.task import Task
from wazn.packages import progress, splits
from wazn.packages.digests import lottery
from wazn.reports.findings import Resplits

MAX_CONTROLS = 199
"""For each split. The luck of drawing them is part of the spread between splits."""


def resplit(task: Task, settings: Settings) -> list[Resplits]:
    """For each K: the procedure's mean gain, and how stable its choice of layers is."""
    sizes = [len(task.split(name)) for name in splits.SPLITS]
    controls = MAX_CONTROLS if settings.controls == "all" else min(settings.controls, MAX_CONTROLS)
    runs: dict[int, list[tuple[Group, float]]] = {k: [] for k in group_sizes(task, settings)}
    with progress.task(f"Re-splitting {settings.resplits} times", settings.resplits) as advance:
        for index in range(settings.resplits):
            seed = lottery(settings.seed, f"resplit {index}")
            split = splits.assign(task.items["group"], task.items[task.target], sizes, seed)
            own = task.with_column("split", split)
            own.check()
            test = own.held_out("test")
            fresh = replace(settings, controls=controls, seed=seed)
            for contest in fit_contests(own, fresh, rivals=False)[1]:
                score = test.metrics(contest.predictions[contest.selected][None])[0, MACRO_F1]
                mean = test.metrics(contest.control_predictions())[:, MACRO_F1].mean()
                runs[contest.k].append((contest.selected, float(score - mean)))
            advance(1)
    overlap = sizes[2] / (sizes[0] + sizes[1])
    return [_summarise(task, k, own, overlap) for k, own in runs.items()]


def _summarise(task: Task, k: int, runs: list[tuple[Group, float]], overlap: float) -> Resplits:
    chosen, deltas = [group for group, _ in runs], np.array([delta for _, delta in runs])
    # Nadeau and Bengio: the splits share items, so their mean varies more than s²/J says.
    error = np.sqrt((1 / len(runs) + overlap) * deltas.var(ddof=1))
    mean, half = float(deltas.mean()), float(t_quantile(len(runs) - 1) * error)
    counts = Counter(layer for group in chosen for layer in group)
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
