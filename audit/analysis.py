"""Turn a task's predictions into findings."""

from collections.abc import Mapping, Sequence

import numpy as np

from wazn.audit import capacity
from wazn.audit.inference.comparison import (
    ControlKind,
    bootstrap_changes,
    cross_check,
    estimate_gain,
)
from wazn.audit.inference.resampling import chance_test, jackknife_variance, t_quantile
from wazn.audit.inference.scoring import ACCURACY, MACRO_F1, HeldOut
from wazn.audit.probes.fitting import Group
from wazn.audit.probes.kernels import Ints
from wazn.audit.probing import Contest, fit_baselines, fit_contests
from wazn.audit.selection import Curve
from wazn.audit.settings import Settings
from wazn.audit.stored import stored_predictions
from wazn.audit.task import Task
from wazn.packages import progress
from wazn.reports import findings
from wazn.reports.findings import Findings

_CHANCE_DRAWS = 1_999
_RIVAL_DRAWS = 999


def analyse(task: Task, settings: Settings) -> Findings:
    """Fit a task's probes and test them. Verdicts wait for the whole family."""
    curve, contests = fit_contests(task, settings)
    test = task.held_out("test")
    with progress.task("Fitting the baselines and the online code"):
        baselines = fit_baselines(task)
        quality = _quality(task, test, curve, contests, settings)
    found = Findings(samples=[_sample(task, test, curve)])
    for layer, predictions in enumerate(curve.test_predictions):
        found.layers.append(
            findings.Layer(
                task.bundle,
                task.target,
                layer,
                float(curve.rankings["dev"][layer]),
                float(curve.rankings["separation"][layer]),
                float(curve.rankings["cka"][layer]),
                score(test, predictions),
                quality[layer,],
            )
        )
    for name, predictions in baselines.items():
        found.baselines.append(
            findings.Baseline(task.bundle, task.target, name, score(test, predictions))
        )
    with progress.task("Testing", len(contests)) as advance:
        for contest in contests:
            found.comparisons.append(_comparison(task, test, contest, quality, settings))
            found.rivals += _rivals(task, test, contest, baselines, settings)
            advance(1)
    found.predictions.append(_predictions(task, curve, contests, baselines))
    return found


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
    layers: Group,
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


def _comparison(
    task: Task,
    test: HeldOut,
    contest: Contest,
    quality: Mapping[Group, findings.Quality],
    settings: Settings,
) -> findings.Comparison:
    alpha = contest.probes[contest.selected].alpha if settings.probe == "ridge" else None
    return compare(
        (task.bundle, task.target),
        test,
        task.classes,
        contest.predictions[contest.selected],
        contest.control_predictions(),
        "all" if contest.exhaustive else "sampled",
        settings,
        findings.Selection(
            contest.k, contest.selected, contest.tied, alpha, quality[contest.selected]
        ),
    )


def _rivals(
    task: Task, test: HeldOut, contest: Contest, baselines: Mapping[str, Ints], settings: Settings
) -> list[findings.Rival]:
    selected, rivals = contest.predictions[contest.selected], []
    others = {name: contest.predictions[group] for name, group in contest.rivals.items()}
    for name, predictions in {**baselines, **others}.items():
        layers = contest.rivals.get(name, ())
        about = (task.bundle, task.target)
        rivals.append(rival(about, test, contest.k, name, layers, selected, predictions, settings))
    return rivals


def _quality(
    task: Task, test: HeldOut, curve: Curve, contests: Sequence[Contest], settings: Settings
) -> dict[Group, findings.Quality]:
    """Chance, the control task and the online code, for each layer and each selected group."""
    predictions = curve.by_group()
    probes = dict.fromkeys(predictions, curve.probe)
    for contest in contests:
        predictions[contest.selected] = contest.predictions[contest.selected]
        probes[contest.selected] = contest.probes[contest.selected]
    stack, rows = np.stack(list(predictions.values())), task.rows[task.split("test")]
    chance = against_chance(test, stack, rows, settings)
    control = capacity.control_accuracies(task, probes, settings.seed)
    compression = capacity.compression(task, list(probes), settings.seed)
    accuracy = (stack == test.labels).mean(axis=1)
    return {
        group: findings.Quality(
            chance_macro_f1=chance[i][0],
            p_chance=chance[i][1],
            compression=float(compression[i]),
            selectivity=float(accuracy[i] - control[group]) if control else None,
        )
        for i, group in enumerate(probes)
    }


def _sample(task: Task, test: HeldOut, curve: Curve) -> findings.Sample:
    # Kish: as many independent items would measure the layers' accuracy as well as these do.
    accuracy = test.metrics(curve.test_predictions)[:, ACCURACY]
    variance = sum(jackknife_variance(test, own)[ACCURACY] for own in curve.test_predictions)
    tested = len(test.labels)
    effective = (accuracy * (1 - accuracy)).sum() / variance if variance > 1e-20 else tested
    return findings.Sample(
        bundle=task.bundle,
        target=task.target,
        train=len(task.split("train")),
        dev=len(task.split("dev")),
        test=tested,
        test_prompts=len(set(task.rows[task.split("test")].tolist())),
        test_groups=test.clusters,
        effective_test_items=float(min(effective, tested)),
        test_words_in_train=capacity.shared_word_share(task),
    )


def _predictions(
    task: Task, curve: Curve, contests: Sequence[Contest], baselines: Mapping[str, Ints]
) -> findings.Predictions:
    groups, probes = curve.by_group(), dict.fromkeys(curve.by_group(), curve.probe)
    for contest in contests:
        groups |= contest.predictions
        probes |= contest.probes
    return stored_predictions(
        task, groups, probes, baselines, [[c.selected, *c.controls] for c in contests]
    )
