"""From predictions to the statistics that a report holds."""

from collections.abc import Sequence

import numpy as np

from wazn.audit.inference.comparison import (
    ControlKind,
    bootstrap_changes,
    cross_check,
    estimate_gain,
)
from wazn.audit.inference.resampling import chance_test, jackknife_variance, t_quantile
from wazn.audit.inference.scoring import ACCURACY, MACRO_F1, HeldOut
from wazn.audit.settings import Settings
from wazn.packages.arrays import Ints
from wazn.reports import findings

_CHANCE_DRAWS = 1_999
_RIVAL_DRAWS = 999


def score(test: HeldOut, predictions: Ints) -> findings.Score:
    """One probe's test scores, with the jackknife interval of its macro-F1."""
    metrics = test.metrics(predictions[None])[0].tolist()
    error = float(np.sqrt(jackknife_variance(test, predictions)[MACRO_F1]))
    f1, half = metrics[MACRO_F1], t_quantile(test.clusters - 1) * error
    return findings.Score(
        correct=int((predictions == test.labels).sum()),
        tested=len(predictions),
        accuracy=metrics[ACCURACY],
        macro_f1=f1,
        macro_f1_interval=(max(f1 - half, 0.0), min(f1 + half, 1.0)),
    )


def compare(
    name: tuple[str, str],
    test: HeldOut,
    classes: Sequence[str],
    selected: Ints,
    controls: Ints,
    kind: ControlKind,
    settings: Settings,
    selection: findings.Selection,
) -> findings.Comparison:
    """Every statistic of one comparison of the (bundle, target) `name`, from predictions alone."""
    rng, draws = settings.rng(f"tests {selection.k}"), settings.draws
    metrics = test.metrics(controls)
    return findings.Comparison(
        *name,
        selection=selection,
        score=score(test, selected),
        controls=findings.Controls(
            count=len(controls),
            exhaustive=kind == "all",
            mean_accuracy=float(metrics[:, ACCURACY].mean()),
            mean_macro_f1=float(metrics[:, MACRO_F1].mean()),
            scores=metrics[:, MACRO_F1].tolist(),
        ),
        gain=estimate_gain(test, selected, controls, kind, draws, rng),
        bootstrap=bootstrap_changes(test, selected, controls, kind, classes, draws, rng),
        cross_check=cross_check(test, selected, controls),
    )


def rival(
    about: tuple[str, str],
    test: HeldOut,
    k: int,
    name: str,
    layers: tuple[int, ...],
    selected: Ints,
    predictions: Ints,
    settings: Settings,
) -> findings.Rival:
    """The selected group's paired lead over one other probe."""
    rng = settings.rng(f"rival {k} {name}")
    gain = estimate_gain(test, selected, predictions[None], "fixed", _RIVAL_DRAWS, rng)
    own = score(test, predictions)
    return findings.Rival(*about, k, name, layers, own, gain.delta, gain.interval, gain.p_swap)


def against_chance(
    test: HeldOut, predictions: Ints, rows: Ints, settings: Settings
) -> list[tuple[float, float]]:
    """Each probe's macro-F1 on permuted labels, and its p. All see the same permutations."""
    chance, p = chance_test(test, predictions, rows, _CHANCE_DRAWS, settings.rng("chance"))
    return list(zip(chance.tolist(), p.tolist(), strict=True))


def paired_gain(
    test: HeldOut,
    classes: Sequence[str],
    first: Ints,
    second: Ints,
    settings: Settings,
    purpose: str,
) -> findings.Gain:
    """The lead of one probe over one other. `purpose` names its random stream."""
    return estimate_gain(test, first, second[None], "fixed", settings.draws, settings.rng(purpose))
