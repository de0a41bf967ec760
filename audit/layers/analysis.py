"""Turn a task's predictions into findings."""

from collections.abc import Mapping, Sequence

import numpy as np

from wazn.audit.inference.resampling import jackknife_variance
from wazn.audit.inference.scoring import ACCURACY, HeldOut
from wazn.audit.inference.summaries import against_chance, compare, rival, score
from wazn.audit.layers import capacity
from wazn.audit.layers.probing import LayerSets, fit_baselines, fit_layer_sets
from wazn.audit.layers.selection import Curve
from wazn.audit.probes.fitting import LayerSet
from wazn.audit.settings import Settings
from wazn.audit.tasks.stored import stored_predictions
from wazn.audit.tasks.task import Task
from wazn.packages import progress
from wazn.packages.arrays import Ints
from wazn.reports import findings
from wazn.reports.findings import Findings


def analyse(task: Task, settings: Settings) -> Findings:
    """Fit a task's probes and test them. Verdicts wait for the whole family."""
    curve, contests = fit_layer_sets(task, settings)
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


def _comparison(
    task: Task,
    test: HeldOut,
    contest: LayerSets,
    quality: Mapping[LayerSet, findings.Quality],
    settings: Settings,
) -> findings.Comparison:
    alpha = contest.probes[contest.selected].value_of("alpha")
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
    task: Task, test: HeldOut, contest: LayerSets, baselines: Mapping[str, Ints], settings: Settings
) -> list[findings.Rival]:
    selected, rivals = contest.predictions[contest.selected], []
    others = {name: contest.predictions[group] for name, group in contest.rivals.items()}
    for name, predictions in {**baselines, **others}.items():
        layers = contest.rivals.get(name, ())
        about = (task.bundle, task.target)
        rivals.append(rival(about, test, contest.k, name, layers, selected, predictions, settings))
    return rivals


def _quality(
    task: Task, test: HeldOut, curve: Curve, contests: Sequence[LayerSets], settings: Settings
) -> dict[LayerSet, findings.Quality]:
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
    task: Task, curve: Curve, contests: Sequence[LayerSets], baselines: Mapping[str, Ints]
) -> findings.Predictions:
    groups, probes = curve.by_group(), dict.fromkeys(curve.by_group(), curve.probe)
    for contest in contests:
        groups |= contest.predictions
        probes |= contest.probes
    return stored_predictions(
        task, groups, probes, baselines, [[c.selected, *c.controls] for c in contests]
    )
