"""Turn the layers' predictions into findings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from wazn.audit.inference.resampling import jackknife_variance
from wazn.audit.inference.scoring import ACCURACY, HeldOut
from wazn.audit.inference.summaries import against_chance, compare, rival, score
from wazn.audit.layers import capacity
from wazn.audit.layers.probing import LayerSets
from wazn.audit.layers.selection import Curve
from wazn.audit.probes.fitting import LayerSet
from wazn.audit.probes.kinds import KINDS, Probe
from wazn.audit.settings import Settings
from wazn.audit.tasks.task import Task
from wazn.packages import progress
from wazn.packages.arrays import Ints
from wazn.packages.report import findings
from wazn.packages.report.findings import Findings
from wazn.packages.splits import held_out_units


def compare_with_controls(
    task: Task, by_size: Sequence[LayerSets], settings: Settings
) -> list[findings.Comparison]:
    """Test each selected set. Verdicts wait for the whole family."""
    test, comparisons = task.held_out("test"), []
    with progress.task("Testing", len(by_size)) as advance:
        for sets in by_size:
            comparisons.append(_comparison(task, test, sets, settings))
            advance(1)
    return comparisons


def measure_quality(
    task: Task, settings: Settings, curve: Curve, by_size: Sequence[LayerSets]
) -> dict[LayerSet, findings.Quality]:
    """Chance, the control task and the online code, for each layer and each selected set."""
    test, predictions = task.held_out("test"), curve.by_set()
    probes = dict.fromkeys(predictions, curve.probe)
    for sets in by_size:
        predictions[sets.selected] = sets.predictions[sets.selected]
        probes[sets.selected] = sets.probes[sets.selected]
    stack, rows = np.stack(list(predictions.values())), task.rows[task.split("test")]
    chance = against_chance(test, stack, rows, settings)
    control = capacity.control_accuracies(task, probes, settings.seed)
    if not KINDS[settings.probe].gives_logits:  # a code needs probabilities
        probes = dict.fromkeys(probes, Probe("logistic", settings.c or 1.0))
    compression = capacity.compression(task, probes, settings.seed)
    accuracy = (stack == test.labels).mean(axis=1)
    return {
        layers: findings.Quality(
            *chance[i],
            compression=compression[layers],
            selectivity=float(accuracy[i] - control[layers]) if control else None,
        )
        for i, layers in enumerate(probes)
    }


def describe_layers(
    task: Task,
    curve: Curve,
    comparisons: Sequence[findings.Comparison],
    quality: Mapping[LayerSet, findings.Quality],
) -> Findings:
    """Every layer's scores and the comparisons, each with its probe's quality."""
    test, about = task.held_out("test"), (task.bundle, task.target)
    found = Findings(samples=[_sample(task, test, curve)])
    for one in comparisons:
        selection = replace(one.selection, quality=quality[one.selection.layers])
        found.comparisons.append(replace(one, selection=selection))
    for layer, answers in enumerate(curve.test_predictions):
        rankings = (float(curve.rankings[name][layer]) for name in ("dev", "separation", "cka"))
        dev_macro_f1, separation, cka = rankings
        found.layers.append(
            findings.Layer(
                *about,
                layer,
                dev_macro_f1,
                separation,
                cka,
                score(test, answers),
                quality[layer,],
            )
        )
    return found


def against_rivals(
    task: Task, by_size: Sequence[LayerSets], baselines: Mapping[str, Ints], settings: Settings
) -> Iterator[findings.Rival]:
    """Each selected set's lead over the baselines, and over other ways to choose layers."""
    test, about = task.held_out("test"), (task.bundle, task.target)
    for sets in by_size:
        selected = sets.predictions[sets.selected]
        others = {name: sets.predictions[layers] for name, layers in sets.rivals.items()}
        for name, answers in {**baselines, **others}.items():
            layers = sets.rivals.get(name, ())
            yield rival(about, test, sets.k, name, layers, selected, answers, settings)


def _comparison(
    task: Task, test: HeldOut, sets: LayerSets, settings: Settings
) -> findings.Comparison:
    probe = sets.probes[sets.selected]
    return compare(
        (task.bundle, task.target),
        test,
        task.classes,
        sets.predictions[sets.selected],
        sets.control_predictions(),
        "all" if sets.exhaustive else "sampled",
        settings,
        findings.Selection(
            sets.k,
            sets.selected,
            sets.tied,
            alpha=probe.value_of("alpha"),
            c=probe.value_of("c"),
        ),
    )


def _sample(task: Task, test: HeldOut, curve: Curve) -> findings.Sample:
    # Kish: as many independent items would measure the layers' accuracy as well as these do.
    accuracy = test.metrics(curve.test_predictions)[:, ACCURACY]
    variance = sum(jackknife_variance(test, layer)[ACCURACY] for layer in curve.test_predictions)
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
        held_out=held_out_units(task.items),
    )
