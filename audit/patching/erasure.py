"""Does the model use what a probe reads? Set what erasing it costs beside how well it is read."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wazn.audit.inference.estimates import Estimates
from wazn.audit.patching.claims import Observed, banded, measured, try_claim
from wazn.audit.patching.trials import Trials
from wazn.audit.probes.fitting import TrainingSet
from wazn.audit.probes.kinds import Probe
from wazn.audit.settings import Settings
from wazn.packages.arrays import Floats, Ints
from wazn.packages.errors import InputError
from wazn.packages.patching.leace import EraserFitter
from wazn.packages.patching.scores import CONCEPTS, erasure_run
from wazn.packages.report.findings import Findings
from wazn.packages.report.findings.patching import (
    NEGLIGIBLE_LOSS,
    USE,
    Decodability,
    ErasurePoint,
    PatchTest,
)
from wazn.packages.splits import SPLITS


def analyse_erasure(trials: Trials, stimuli: Trials, settings: Settings) -> Findings:
    """The erasers are fitted again from the stored states, as they were during the passes."""
    main, dev, test, real = trials.sides()
    layers = trials.scores.layers(erasure_run(CONCEPTS[0], False))
    found, readings = Findings(), [_read_layer(stimuli, layer) for layer in layers]
    for concept in CONCEPTS:
        true, shuffled = _losses(test, concept, layers)
        on_dev = _excess(dev, concept, layers)
        on_test = _excess(test, concept, layers).long_tailed(on_dev)
        excess = banded(on_test.curve(), settings.rng(f"band {concept}"))
        points = [
            ErasurePoint(
                *(trials.name, concept, layer),
                read=readings[index][concept],
                loss=float(true[:, index].mean()),
                shuffled_loss=float(shuffled[:, index].mean()),
                excess=excess[index],
            )
            for index, layer in enumerate(layers)
        ]
        claim = PatchTest(trials.name, USE, concept, main)
        if usable := [index for index, point in enumerate(points) if point.read.testable]:
            on_real = _excess(real, concept, layers).long_tailed().only(usable) if real else None
            sides = on_dev.only(usable), on_test.only(usable), on_real
            claim = try_claim(claim, [layers[i] for i in usable], *sides, NEGLIGIBLE_LOSS)
        found.patching_erasures += points
        found.patching_tests.append(claim)
    return found


def _losses(trials: Trials, concept: str, layers: Sequence[int]) -> list[Floats]:
    """[item, layer], without the concept's subspace and without a shuffled one."""
    intact = trials.unpatched("base", 1)
    runs = (erasure_run(concept, shuffled) for shuffled in (False, True))
    return [intact - trials.patched(run, 1, layers)[..., 0] for run in runs]


def _excess(trials: Trials, concept: str, layers: Sequence[int]) -> Observed:
    true, shuffled = _losses(trials, concept, layers)
    return Observed((true - shuffled)[..., None], trials.groups)


def _read_layer(stimuli: Trials, layer: int) -> dict[str, Decodability]:
    train, dev, test = (np.flatnonzero(stimuli.column("split") == split) for split in SPLITS)
    groups = stimuli.groups[test]
    if min(len(train), len(dev), len(set(groups))) < 2:
        raise InputError(f"{stimuli.bundle.path} lacks the stimuli of train, dev or test.")
    X = stimuli.bundle.states(layer)[list(stimuli.items)]
    fitter, readings = EraserFitter(X[train]), {}
    for concept in CONCEPTS:
        labels = np.unique(stimuli.column(concept), return_inverse=True)[1]
        eraser = fitter.fit(labels[train])
        probes = (X, train), (erased := eraser(X), train), (erased, dev)
        right = np.column_stack(
            [_predict(states, fitted, labels, test) == labels[test] for states, fitted in probes]
        )
        guessed = labels[test, None] == np.bincount(labels[train]).argmax()
        leads = Estimates.of_means(right.astype(float) - guessed, groups).intervals()[:, 0]
        # One more item could always go the other way, even where all are right.
        accuracies = replace(
            Estimates.of_means(right.astype(float), groups), step=np.full(3, 1 / len(test))
        )
        decodable, after, remaining = measured(accuracies, is_share=True)
        testable = bool(leads[0] > 0 >= leads[1])
        readings[concept] = Decodability(
            eraser.rank, float(guessed.mean()), decodable, after, remaining, testable
        )
    return readings


def _predict(X: Floats, fitted: Ints, labels: Ints, tested: Ints) -> Ints:
    """By ridge, with α the width. On erased states scores tie, which rounding mustn't decide."""
    spread = X[fitted].std(axis=0)
    varying = np.where(spread > 1e-6 * spread.max(), X, 0)  # standardising would blow up the rest
    training = TrainingSet(lambda _: varying, [0], fitted, labels[fitted])
    ((scores,),) = training.scores([(0,)], tested, Probe("ridge", float(X.shape[1])))
    return training.classes[(scores >= scores.max(axis=0) - 1e-4).argmax(axis=0)]
