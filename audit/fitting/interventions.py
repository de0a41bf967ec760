"""What probes read from the states that `wazn patch` edited.

The erasers and directions are fitted again from the stored states, as they were during the passes.
"""

import numpy as np

from wazn.audit.fitting.probes.kinds import Probe
from wazn.audit.fitting.probes.prober import Prober
from wazn.audit.fitting.probes.training import TrainingSet
from wazn.packages.arrays import Floats, Ints
from wazn.packages.bundle import Bundle
from wazn.packages.errors import InputError
from wazn.packages.patching.directions import DirectionFitter
from wazn.packages.patching.leace import EraserFitter
from wazn.packages.patching.readings import ErasedConcept, Readings
from wazn.packages.patching.scores import (
    CONCEPTS,
    STIMULUS,
    Scores,
    erasure_run,
    left_in,
    patch_run,
)
from wazn.packages.splits import SPLITS


def read_edited_states(bundle: Bundle) -> Readings:
    scores, readings = Scores(bundle), Readings()
    if (run := patch_run("mean", "base")) in scores:
        readings.sides.extend(_read_sides(bundle, layer) for layer in scores.layers(run))
    if (run := erasure_run(CONCEPTS[0], "kept")) in scores:
        for layer in scores.layers(run):
            readings.erasures.update(_read_erased(bundle, layer))
    return readings


def _read_sides(bundle: Bundle, layer: int) -> Floats:
    """The pairs come first, with their bases' states, and then a stimulus for each source."""
    kinds, pairs = list(bundle.items["kind"]), len(bundle.items) // 2
    splits, groups = (np.array(bundle.items[name][:pairs]) for name in ("split", "group"))
    if kinds[pairs:] != [STIMULUS] * pairs or "train" not in splits:
        raise InputError(f"{bundle.path} lacks the states from which its direction was learnt.")
    states = bundle.states(layer).reshape(2, pairs, -1)
    fitter = DirectionFitter(states[:, splits == "train"], groups[splits == "train"])
    return fitter.reads_rightly(states)


def _read_erased(bundle: Bundle, layer: int) -> dict[tuple[str, int], ErasedConcept]:
    rows = [row for row, kind in enumerate(bundle.items["kind"]) if kind == STIMULUS]
    stimuli = bundle.items.take(rows)
    train, dev, test = (np.flatnonzero(np.array(stimuli["split"]) == split) for split in SPLITS)
    groups = np.array(stimuli["group"])[test]
    if min(len(train), len(dev), len(set(groups))) < 2:
        raise InputError(f"{bundle.path} lacks the stimuli of train, dev or test.")
    X, fitted_to = bundle.states(layer)[rows], stimuli.take(train.tolist())
    letters = np.unique([word[0] for word in stimuli["surface"]], return_inverse=True)[1]
    fitter, readings = EraserFitter(X[train]), {}
    for concept in CONCEPTS:
        labels = np.unique(stimuli[concept], return_inverse=True)[1]
        kept = left_in(concept, fitted_to["surface"], fitted_to["pattern"])
        eraser = fitter.fit(labels[train], kept)
        erased = eraser(X)
        probes = (X, train), (erased, train), (erased, dev)
        predictions = [_predict(states, fitted, labels, test) for states, fitted in probes]
        readings[concept, layer] = ErasedConcept(
            eraser.rank,
            groups,
            by_probes=np.column_stack(predictions) == labels[test, None],
            by_first_letter=_guess(letters, train, labels)[test] == labels[test],
            by_majority=np.bincount(labels[train]).argmax() == labels[test],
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
