"""Recompute a paper's rows from a bundle, under every protocol that its text allows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from wazn.audit.claims.rows import Claim
from wazn.audit.claims.schema import Protocol
from wazn.audit.fitting.layers import Curve, LayerProbes
from wazn.audit.fitting.probes.prober import Prober
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.inference.scoring import ACCURACY, MACRO_F1, HeldOut
from wazn.audit.selection.controls import draw_controls
from wazn.audit.selection.ranking import top_layers
from wazn.audit.settings import ProbeSettings, Seeded
from wazn.packages.arrays import Floats
from wazn.packages.report.findings import LayerSet

POOL = 199
"""Unpublished controls are drawn from at most this many fitted sets of layers of each kind."""
DRAWS = 9_999

Values = dict[str, Floats]
"""For each figure of a row, the values that it takes, as fractions (wins as a count)."""


def unstated(claim: Claim) -> list[str]:
    """The choices that the paper leaves open for this row."""
    protocol, is_random = claim.protocol, claim.row.control_layers is None
    is_open = {
        "the probe": protocol.probe is None,
        "ridge's alpha": protocol.probe == "ridge" and protocol.alpha is None,
        "the ranking": claim.layers is None and protocol.ranking is None,
        "refitting on train and dev": protocol.refit is None,
        "the control pool": is_random and protocol.control_pool is None,
        "the kind of SD": protocol.sd is None,
        "the random layers": is_random,
    }
    return [choice for choice, open_ in is_open.items() if open_]


def recompute(
    protocol: Protocol, rows: Sequence[Claim], task: Task, seed: int, resources: Resources
) -> dict[Claim, Values]:
    """Each row's figures over all plausible choices. No choice looks at the published values."""
    test, prober = task.held_out("test"), Prober(task.training(), resources)
    fitted_on = [
        Prober(task.training(task.split("train", "dev")), resources) if refit else prober
        for refit in ([False, True] if protocol.refit is None else [protocol.refit])
    ]
    found: dict[Claim, dict[str, list[Floats]]] = {claim: defaultdict(list) for claim in rows}
    for settings in _probe_settings(protocol, seed):
        probes = LayerProbes(task, settings, resources, prober)
        needs_ranking = not all(claim.layers for claim in rows)
        rankings = _rankings(protocol, probes.curve) if needs_ranking else []
        for claim, fitting in product(rows, fitted_on):
            k = _size(claim)
            ranked = sorted({top_layers(scores, k)[0] for scores in rankings})
            contests = [
                (selected, pool)
                for selected in ([claim.layers] if claim.layers else ranked)
                for pool in _pools(claim, selected, task, settings)
            ]
            sets = sorted({layers for selected, pool in contests for layers in (selected, *pool)})
            predictions = fitting.predict(sets, task.rows[task.split("test")], probes.probe_for(k))
            metrics = dict(zip(sets, test.metrics(predictions), strict=True))
            for selected, pool in contests:
                controls = [metrics[layers] for layers in pool]
                for name, values in _figures(
                    claim, task, test, metrics[selected], controls, settings
                ):
                    found[claim][name].append(np.ravel(values))
    return {
        claim: {name: np.concatenate(values) for name, values in figures.items()}
        for claim, figures in found.items()
    }


def _size(claim: Claim) -> int:
    return len(claim.layers) if claim.layers else claim.k or 1


def _rankings(protocol: Protocol, curve: Curve) -> list[Floats]:
    on_dev = {"accuracy": curve.dev[:, ACCURACY], "macro-f1": curve.dev[:, MACRO_F1]}
    return [(on_dev | curve.rankings)[protocol.ranking]] if protocol.ranking else [*on_dev.values()]


def _probe_settings(protocol: Protocol, seed: int) -> Iterator[ProbeSettings]:
    """Logistic with the stated C or 1; ridge with the stated α, or else 1 and one chosen on dev."""
    if protocol.probe != "ridge":
        yield ProbeSettings(seed, c=protocol.c or 1.0)
    if protocol.probe != "logistic":
        for alpha in [protocol.alpha] if protocol.alpha else [1.0, None]:
            yield ProbeSettings(seed, "ridge", alpha=alpha)


def _pools(
    claim: Claim, selected: LayerSet, task: Task, settings: Seeded
) -> Iterator[list[LayerSet]]:
    """The controls themselves if they are listed, or else what they may have been drawn from."""
    if claim.row.control_layers or not claim.controls:
        yield list(claim.row.control_layers or ())
        return
    k, stated = len(selected), claim.protocol.control_pool
    for kind in [stated] if stated else ["unselected", "all"]:
        layers = [i for i in range(task.layers) if kind == "all" or i not in selected]
        yield draw_controls(layers, k, max(POOL, claim.controls), settings.rng(f"pool {k}"))


def _figures(
    claim: Claim,
    task: Task,
    test: HeldOut,
    selected: Floats,
    pool: Sequence[Floats],
    settings: Seeded,
) -> Iterator[tuple[str, Floats]]:
    yield "accuracy", selected[ACCURACY]
    yield "macro_f1", selected[MACRO_F1]
    if not pool:
        return
    count = claim.controls or len(pool)
    picks = np.arange(len(pool))[None]
    if not claim.row.control_layers:
        rng, draws = settings.rng("draws"), min(DRAWS, 10**6 // count)
        picks = rng.permuted(np.tile(picks, (draws, 1)), axis=1)[:, :count]
        # A paper's draws may have repeated a set, and from a small pool they must have.
        repeating = rng.integers(len(pool), size=(draws, count))
        picks = np.vstack([picks, repeating]) if len(pool) >= count else repeating
    controls = np.array(pool)
    accuracies = controls[picks, ACCURACY]
    changes = selected - sum(controls[column] for column in picks.T) / picks.shape[1]
    wins = (accuracies < selected[ACCURACY]).sum(axis=1)
    yield "control_mean", accuracies.mean(axis=1)
    for ddof in {"population": [0], "sample": [1], None: [0, 1]}[claim.protocol.sd]:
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
