"""Does the model use what a probe reads? Set what erasing it costs beside how well it is read.

The prompt's final token chooses the word's first letter, which often tells the pattern or the first
radical. So the eraser of a claim leaves in what tells that letter, and only the loss in the rest of
the word counts.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wazn.audit.fitting.probes.kinds import Probe
from wazn.audit.fitting.probes.prober import Prober
from wazn.audit.fitting.probes.training import TrainingSet
from wazn.audit.inference.estimates import Estimates
from wazn.audit.patching.claims import Criteria, Observed, banded, measured, try_claim
from wazn.audit.patching.trials import Trials
from wazn.audit.settings import InferenceSettings
from wazn.packages.arrays import Floats, Ints
from wazn.packages.errors import InputError
from wazn.packages.patching.leace import EraserFitter
from wazn.packages.patching.scores import CONCEPTS, Erasure, erasure_run, left_in
from wazn.packages.report.findings import Findings
from wazn.packages.report.findings.patching import (
    NEGLIGIBLE_LOSS,
    USE,
    Decodability,
    ErasurePoint,
    PatchTest,
)
from wazn.packages.splits import SPLITS

CRITERIA = Criteria(("effect", "later_loss"), ruling_out=(1,), negligible=NEGLIGIBLE_LOSS)
"""Only the loss itself can rule a use out. A control that does more damage hides any excess."""

_COMPARED: tuple[Erasure, Erasure] = ("kept", "shuffled")


def analyse_erasure(trials: Trials, stimuli: Trials, settings: InferenceSettings) -> Findings:
    """The erasers are fitted again from the stored states, as they were during the passes."""
    dev, test, real = trials.split("dev"), trials.split("test"), trials.real_beside_nonce()
    layers = trials.scores.layers(erasure_run(CONCEPTS[0], "all"))
    found, readings = Findings(), [_read_layer(stimuli, layer) for layer in layers]
    for concept in CONCEPTS:
        first, rest = _losses(test, concept, "all", layers).mean(axis=1)
        later, shuffled = (
            _losses(test, concept, erasure, layers)[1].mean(axis=0) for erasure in _COMPARED
        )
        on_dev = _excess(dev, concept, layers)
        on_test = _excess(test, concept, layers).allowing_for_outliers(on_dev)
        excess = banded(on_test.curve(), settings.rng(f"band {concept}"))
        points = [
            ErasurePoint(
                *(trials.name, concept, layer),
                read=readings[index][concept],
                loss=float(first[index] + rest[index]),
                shuffled_loss=float(shuffled[index]),
                excess=excess[index],
                first_letter_loss=float(first[index]),
                later_loss=float(later[index]),
            )
            for index, layer in enumerate(layers)
        ]
        claim = PatchTest(trials.name, USE, concept, trials.lexicality)
        if usable := [index for index, point in enumerate(points) if point.read.testable]:
            on_real = (
                _excess(real, concept, layers).allowing_for_outliers().only(usable)
                if real
                else None
            )
            sides = on_dev.only(usable), on_test.only(usable), on_real
            claim = try_claim(claim, [layers[i] for i in usable], *sides, CRITERIA)
        found.patching_erasures += points
        found.patching_tests.append(claim)
    return found


def _losses(trials: Trials, concept: str, erasure: Erasure, layers: Sequence[int]) -> Floats:
    """[part, item, layer], where the parts are the word's first letter and the rest of it."""
    erased = trials.patched(erasure_run(concept, erasure), 2, layers)
    whole, first = np.moveaxis(trials.unpatched("base", 2)[:, None] - erased, -1, 0)
    return np.array([first, whole - first])


def _excess(trials: Trials, concept: str, layers: Sequence[int]) -> Observed:
    true, shuffled = (_losses(trials, concept, erasure, layers)[1] for erasure in _COMPARED)
    return Observed(np.stack([true - shuffled, true], axis=-1), trials.groups)


def _read_layer(stimuli: Trials, layer: int) -> dict[str, Decodability]:
    train, dev, test = (np.flatnonzero(stimuli.column("split") == split) for split in SPLITS)
    groups = stimuli.groups[test]
    if min(len(train), len(dev), len(set(groups))) < 2:
        raise InputError(f"{stimuli.bundle.path} lacks the stimuli of train, dev or test.")
    X = stimuli.bundle.states(layer)[list(stimuli.items)]
    words, patterns = stimuli.column("surface"), stimuli.column("pattern")
    letters = np.unique([word[0] for word in words], return_inverse=True)[1]
    fitter, readings = EraserFitter(X[train]), {}
    for concept in CONCEPTS:
        labels = np.unique(stimuli.column(concept), return_inverse=True)[1]
        eraser = fitter.fit(labels[train], left_in(concept, [*words[train]], [*patterns[train]]))
        probes = (X, train), (erased := eraser(X), train), (erased, dev)
        right = np.column_stack(
            [_predict(states, fitted, labels, test) == labels[test] for states, fitted in probes]
        )
        chance = np.mean(labels[test] == np.bincount(labels[train]).argmax())
        guessed = (_guess(letters, train, labels) == labels)[test, None]
        leads = Estimates.of_means(right.astype(float) - guessed, groups).intervals()[:, 0]
        # One more item could always go the other way, even where all are right.
        accuracies = replace(
            Estimates.of_means(right.astype(float), groups), step=np.full(3, 1 / len(test))
        )
        decodable, after, remaining = measured(accuracies, is_share=True)
        testable = bool(leads[0] > 0 >= leads[1])
        readings[concept] = Decodability(
            eraser.rank, float(chance), decodable, after, remaining, testable, float(guessed.mean())
        )
    return readings


def _guess(letters: Ints, fitted: Ints, labels: Ints) -> Ints:
    """For every word, the commonest label of the `fitted` words with its first letter."""
    counts = np.zeros((letters.max() + 1, labels.max() + 1))
    np.add.at(counts, (letters[fitted], labels[fitted]), 1)
    return (counts + counts.sum(axis=0) / (counts.sum() + 1)).argmax(axis=1)[letters]


def _predict(X: Floats, fitted: Ints, labels: Ints, tested: Ints) -> Ints:
    """By ridge, with α the width. On erased states scores tie, which rounding mustn't decide."""
    spread = X[fitted].std(axis=0)
    varying = np.where(spread > 1e-6 * spread.max(), X, 0)  # standardising would blow up the rest
    training = TrainingSet(lambda _: varying, [0], fitted, labels[fitted])
    (scores,) = Prober(training).scores([(0,)], tested, Probe("ridge", float(X.shape[1])))
    return training.classes[(scores >= scores.max(axis=0) - 1e-4).argmax(axis=0)]
