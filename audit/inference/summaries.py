"""From predictions to the statistics that a report holds."""

from collections.abc import Sequence

import numpy as np

from wazn.audit.inference.bootstrap import bootstrap_changes
from wazn.audit.inference.intervals import bounded, measure_spread
from wazn.audit.inference.leads import ControlKind, Lead
from wazn.audit.inference.permutation import chance_test
from wazn.audit.inference.regression import cross_check
from wazn.audit.inference.resampling import t_quantile
from wazn.audit.inference.scoring import ACCURACY, MACRO_F1, HeldOut
from wazn.audit.settings import InferenceSettings, Seeded
from wazn.packages.arrays import Ints
from wazn.packages.report import findings

_CHANCE_DRAWS = 1_999
_RIVAL_DRAWS = 999


def score(test: HeldOut, predictions: Ints) -> findings.Score:
    """One probe's test scores, with the 95% interval of its macro-F1."""
    metrics = test.metrics(predictions[None])[0].tolist()
    spread = measure_spread(test, predictions)
    variance = float((spread.jackknife + spread.allowance)[MACRO_F1])
    f1, half = metrics[MACRO_F1], t_quantile(test.coarsest.clusters - 1) * variance**0.5
    below, above = spread.corrections(variance)
    return findings.Score(
        correct=int((predictions == test.labels).sum()),
        tested=len(predictions),
        accuracy=metrics[ACCURACY],
        macro_f1=f1,
        macro_f1_interval=bounded(f1 - half - below, f1 + half + above, least=0.0),
    )


def compare(
    name: tuple[str, str],
    test: HeldOut,
    classes: Sequence[str],
    selected: Ints,
    controls: Ints,
    kind: ControlKind,
    settings: InferenceSettings,
    selection: findings.Selection,
) -> findings.Comparison:
    """Every statistic of one comparison of the (bundle, target) `name`, from predictions alone."""
    rng, draws = settings.rng(f"tests {selection.k}"), settings.draws
    lead = Lead(test, selected, controls, kind)
    metrics = lead.control_metrics
    return findings.Comparison(
        *name,
        selection=selection,
        score=score(test, selected),
        controls=findings.Controls(
            count=len(controls),
            exhaustive=kind == "all",
            mean_accuracy=float(metrics[:, ACCURACY].mean()),
            mean_macro_f1=float(metrics[:, MACRO_F1].mean()),
            scores=metrics[:, test.metric].tolist(),
        ),
        gain=lead.gain(classes, draws, rng),
        bootstrap=bootstrap_changes(lead, classes, draws, rng),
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
    settings: InferenceSettings,
) -> findings.Rival:
    """The selected layers' paired lead over one other probe."""
    rng = settings.rng(f"rival {k} {name}")
    gain = Lead(test, selected, predictions[None], "fixed").gain((), _RIVAL_DRAWS, rng)
    theirs = score(test, predictions)
    return findings.Rival(*about, k, name, layers, theirs, gain.delta, gain.interval, gain.p_swap)


def against_chance(
    test: HeldOut, predictions: Ints, rows: Ints, settings: Seeded
) -> list[tuple[float, float]]:
    """Each probe's macro-F1 on permuted labels, and its p. All see the same permutations."""
    chance, p = chance_test(test, predictions, rows, _CHANCE_DRAWS, settings.rng("chance"))
    return list(zip(chance.tolist(), p.tolist(), strict=True))


def bare_gain(test: HeldOut, selected: Ints, controls: Ints) -> findings.Gain:
    """The lead over some particular controls [probe, item], with no swap test."""
    return Lead(test, selected, controls, "fixed").gain((), 0, np.random.default_rng(0))


def paired_gain(
    test: HeldOut,
    classes: Sequence[str],
    first: Ints,
    second: Ints,
    settings: InferenceSettings,
    purpose: str,
) -> findings.Gain:
    """The lead of one probe over one other. `purpose` names its random stream."""
    return Lead(test, first, second[None], "fixed").gain(
        classes, settings.draws, settings.rng(purpose)
    )
