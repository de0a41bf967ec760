"""Can the label be read from each layer, and how much data says so?"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from wazn.audit.inference.resampling import jackknife_variance
from wazn.audit.inference.scoring import ACCURACY
from wazn.audit.inference.summaries import against_chance, score
from wazn.audit.questions.task import TaskEvidence
from wazn.audit.settings import InferenceSettings
from wazn.packages.report.findings import (
    BestLayer,
    Embeddings,
    Findings,
    Layer,
    ProbeName,
    Quality,
    Role,
    Sample,
    Unscored,
)


def score_layers(task: TaskEvidence, settings: InferenceSettings) -> Findings:
    names = [ProbeName.of([layer]) for layer in range(task.layers)]
    *by_layer, of_best = qualities(task, [*names, Role.BEST_LAYER], settings)
    dev, separation, cka = (task.ranking(name).tolist() for name in ("dev", "separation", "cka"))
    layers = [
        Layer(
            *task.about,
            layer,
            dev[layer],
            separation[layer],
            cka[layer],
            score(task.test, task.curve[layer]),
            quality,
        )
        for layer, quality in enumerate(by_layer)
    ]
    (usual,), answers = task.layers_of(Role.BEST_LAYER), task.answers(Role.BEST_LAYER)
    best = BestLayer(*task.about, usual, score(task.test, answers), of_best)
    return Findings(layers=layers, best_layers=[best])


def name_unscored(task: TaskEvidence, settings: InferenceSettings) -> Findings:
    classes, sizes = task.whole.classes, Counter(task.whole.truth.tolist())
    rare = {classes[label]: sizes[label] for label in task.rare}
    # Another tool's classes include whatever it predicted.
    untested = [name for label, name in enumerate(classes) if task.folds and not sizes[label]]
    return Findings(unscored=[Unscored(*task.about, rare, untested)] if rare or untested else [])


def score_embeddings(task: TaskEvidence, settings: InferenceSettings) -> Findings:
    """The point at which the layers' curve starts."""
    (answers,), (on_dev,) = task.curve, task.ranking("dev").tolist()
    return Findings(embeddings=[Embeddings(*task.about, on_dev, score(task.test, answers))])


def qualities(
    task: TaskEvidence, probes: Sequence[str], settings: InferenceSettings
) -> list[Quality]:
    """Each probe against chance, against its control task, and as a code."""
    answers = np.stack([task.answers(probe) for probe in probes])
    chances = against_chance(task.test, answers, task.rows, settings)
    accuracies = (answers == task.test.labels).mean(axis=1).tolist()
    found = []
    for probe, chance, accuracy in zip(probes, chances, accuracies, strict=True):
        on_control_task = task.mean(lambda fold: fold.control_accuracy, probe)
        selectivity = None if on_control_task is None else accuracy - on_control_task
        found.append(Quality(*chance, task.mean(lambda fold: fold.compression, probe), selectivity))
    return found


def describe_sample(task: TaskEvidence, settings: InferenceSettings) -> Findings:
    test, tested = task.test, len(task.test.labels)
    # Kish: as many independent items would measure the layers' accuracy as well as these do.
    accuracy = test.metrics(task.curve)[:, ACCURACY]
    variance = sum(jackknife_variance(test, answers)[ACCURACY] for answers in task.curve)
    effective = (accuracy * (1 - accuracy)).sum() / variance if variance > 1e-20 else tested
    train, dev = (np.mean([fold.size(split) for fold in task.folds]) for split in ("train", "dev"))
    sample = Sample(
        *task.about,
        train=round(train),
        dev=round(dev),
        test=tested,
        test_prompts=len(set(task.rows.tolist())),
        test_groups=test.clusters,
        effective_test_items=float(min(effective, tested)),
        test_words_in_train=task.evidence.words_in_train,
        held_out=task.evidence.held_out,
        folds=len(task.folds),
    )
    return Findings(samples=[sample])
