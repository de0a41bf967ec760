"""Recompute a paper's rows from a bundle, under every protocol that its text allows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from wazn.audit.claims.schema import Claims, Row
from wazn.audit.inference.scoring import ACCURACY, MACRO_F1, HeldOut
from wazn.audit.layers.selection import choose_probe, draw_controls, fit_curve, top_layers
from wazn.audit.probes.fitting import LayerSet
from wazn.audit.probes.kinds import Probe
from wazn.audit.settings import Settings
from wazn.audit.tasks.task import Task
from wazn.packages.arrays import Floats
from wazn.packages.errors import InputError

POOL = 199
"""Unpublished controls are drawn from at most this many fitted groups of each kind."""
DRAWS = 9_999

Values = dict[str, Floats]
"""For each figure of a row, the values that it takes, as fractions (wins as a count)."""


def unstated(claims: Claims, row: Row) -> list[str]:
    """The choices that the paper leaves open for this row."""
    protocol, random = claims.protocol, row.control_layers is None
    is_open = {
        "the probe": protocol.probe is None,
        "ridge's alpha": protocol.probe == "ridge" and protocol.alpha is None,
        "the ranking": row.layers is None and protocol.ranking is None,
        "refitting on train and dev": protocol.refit is None,
        "the control pool": random and protocol.control_pool is None,
        "the kind of SD": protocol.sd is None,
        "the random groups": random,
    }
    return [choice for choice, open_ in is_open.items() if open_]


def recompute(claims: Claims, rows: Sequence[Row], task: Task, seed: int) -> dict[str, Values]:
    """Each row's figures over all plausible choices. No choice looks at the published values."""
    protocol, test = claims.protocol, task.held_out("test")
    for row in rows:
        for group in (row.layers, *(row.control_layers or ())):
            if row.k > task.layers or (
                group is not None and max(group, default=task.layers) >= task.layers
            ):
                raise InputError(f"{row.id} has layers beyond the {task.layers} of {task.bundle}.")
    training = task.training()
    fitted_on = [
        task.training(task.split("train", "dev")) if refit else training
        for refit in ([False, True] if protocol.refit is None else [protocol.refit])
    ]
    found: dict[str, dict[str, list[Floats]]] = {row.id: defaultdict(list) for row in rows}
    for settings in _probe_settings(claims, seed):
        curve = fit_curve(task, training, settings)
        rankings = {"accuracy": curve.dev[:, ACCURACY], "macro-f1": curve.dev[:, MACRO_F1]}
        scores = (
            [(rankings | curve.rankings)[protocol.ranking]]
            if protocol.ranking
            else rankings.values()
        )
        for row, fitting in product(rows, fitted_on):
            probe: Probe = choose_probe(task, training, row.k, settings)
            choices = (
                [row.layers] if row.layers else sorted({top_layers(s, row.k)[0] for s in scores})
            )
            contests = [
                (s, pool) for s in choices for pool in _pools(claims, row, s, task, settings)
            ]
            groups = sorted({group for s, pool in contests for group in (s, *pool)})
            predictions = fitting.predict(groups, task.rows[task.split("test")], probe)
            metrics = dict(zip(groups, test.metrics(predictions), strict=True))
            for selected, pool in contests:
                own = _figures(
                    claims, row, task, test, metrics[selected], [metrics[g] for g in pool], settings
                )
                for name, values in own:
                    found[row.id][name].append(np.ravel(values))
    return {key: {n: np.concatenate(v) for n, v in own.items()} for key, own in found.items()}


def _probe_settings(claims: Claims, seed: int) -> Iterator[Settings]:
    """Logistic with C = 1; ridge with the stated α, or else with α = 1 and with α chosen on dev."""
    protocol = claims.protocol
    if protocol.probe != "ridge":
        yield Settings(seed=seed)
    if protocol.probe != "logistic":
        for alpha in [protocol.alpha] if protocol.alpha else [1.0, None]:
            yield Settings(probe="ridge", alpha=alpha, seed=seed)


def _pools(
    claims: Claims, row: Row, selected: LayerSet, task: Task, settings: Settings
) -> Iterator[list[LayerSet]]:
    """The controls themselves if they are listed, or else what they may have been drawn from."""
    count = claims.control_count(row)
    if row.control_layers or not count:
        yield list(row.control_layers or ())
        return
    for kind in (
        [claims.protocol.control_pool] if claims.protocol.control_pool else ["unselected", "all"]
    ):
        layers = [i for i in range(task.layers) if kind == "all" or i not in selected]
        yield draw_controls(layers, row.k, max(POOL, count), settings.rng(f"pool {row.k}"))


def _figures(
    claims: Claims,
    row: Row,
    task: Task,
    test: HeldOut,
    selected: Floats,
    pool: Sequence[Floats],
    settings: Settings,
) -> Iterator[tuple[str, Floats]]:
    yield "accuracy", selected[ACCURACY]
    if not pool:
        return
    count = claims.control_count(row) or len(pool)
    picks = np.arange(len(pool))[None]
    if not row.control_layers:
        rng, draws = settings.rng("draws"), min(DRAWS, 10**6 // count)
        picks = rng.permuted(np.tile(picks, (draws, 1)), axis=1)[:, :count]
        # A paper's draws may have repeated a group, and from a small pool they must have.
        repeating = rng.integers(len(pool), size=(draws, count))
        picks = np.vstack([picks, repeating]) if len(pool) >= count else repeating
    controls = np.array(pool)
    accuracies = controls[picks, ACCURACY]
    changes = selected - sum(controls[column] for column in picks.T) / picks.shape[1]
    wins = (accuracies < selected[ACCURACY]).sum(axis=1)
    yield "control_mean", accuracies.mean(axis=1)
    for ddof in {"population": [0], "sample": [1], None: [0, 1]}[claims.protocol.sd]:
        if ddof < picks.shape[1]:
            yield "control_sd", accuracies.std(axis=1, ddof=ddof)
    yield "difference", changes[:, ACCURACY]
    yield "macro_f1_difference", changes[:, MACRO_F1]
    yield "wins", wins
    yield "percentile", wins / picks.shape[1]
    for index, label in enumerate(test.classes):
        by_metric = changes[:, 2 + index :: len(test.classes)].T
        for metric, values in zip(("precision", "recall", "f1"), by_metric, strict=True):
            yield f"{task.classes[label].casefold()}/{metric}", values
