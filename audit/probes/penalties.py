"""Choose a probe's penalty on the dev split."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy import special

from wazn.audit.inference.scoring import MACRO_F1, HeldOut
from wazn.audit.probes.fitting import LayerSet, TrainingSet
from wazn.audit.probes.kinds import KINDS, Probe
from wazn.packages.arrays import Ints

DevScore = tuple[float, ...]
"""Macro-F1, and then the log-likelihood if the probe has one."""


def dev_score(
    training: TrainingSet, sets: Sequence[LayerSet], probe: Probe, dev: HeldOut, rows: Ints
) -> DevScore:
    """The mean over these sets of layers. `rows` are those of the dev items."""
    scores = np.concatenate(list(training.scores(sets, rows, probe)))
    predictions = training.classes[scores.argmax(axis=1)]
    macro_f1 = round(float(dev.metrics(predictions)[:, MACRO_F1].mean()), 12)
    if not KINDS[probe.kind].gives_logits:
        return (macro_f1,)
    is_true = training.classes[:, None] == dev.labels
    return macro_f1, float((special.log_softmax(scores, axis=1) * is_true).sum(axis=1).mean())


def best_penalty(
    penalties: Iterable[float], score: Callable[[float], DevScore]
) -> tuple[float, DevScore]:
    """The one with the best macro-F1, and its score. They run from the strongest to the weakest.

    Weak penalties are the slowest to fit. So where there is a likelihood, which unlike macro-F1
    changes smoothly, the search ends at the first step that improves neither.
    """
    scores: dict[float, DevScore] = {}
    previous: DevScore = ()
    for penalty in penalties:
        scores[penalty] = current = score(penalty)
        if len(previous) > 1 and all(np.less_equal(current, previous)):
            break
        previous = current
    return max(scores.items(), key=lambda pair: pair[1])
