"""Choose a probe's penalty on the dev split."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import special

from wazn.audit.fitting.probes.kinds import KINDS, Probe
from wazn.audit.fitting.probes.prober import Prober
from wazn.audit.inference.scoring import MACRO_F1, HeldOut
from wazn.packages.arrays import Floats, Ints
from wazn.packages.report.findings import LayerSet

DevScore = tuple[float, ...]
"""Macro-F1, and then the log-likelihood if the probe has one."""


def search_penalty(
    prober: Prober,
    sets: Sequence[LayerSet],
    probes: Sequence[Probe],
    dev: HeldOut,
    rows: Ints,
) -> tuple[Probe, DevScore]:
    """The probe with the best mean score over these sets of layers, and that score.

    `probes` run from the strongest penalty to the weakest, and `rows` are those of the dev items.
    """
    has_logits = KINDS[probes[0].kind].gives_logits
    path, classes = prober.path(sets, rows, probes), prober.training.classes
    index, score = best_score(_dev_score(s, classes, dev, has_logits) for s in path)
    return probes[index], score


def best_score(scores: Iterable[DevScore]) -> tuple[int, DevScore]:
    """The one with the best macro-F1, and its place.

    Weak penalties are the slowest to fit. So where there is a likelihood, which unlike macro-F1
    changes smoothly, the search ends at the first step that improves neither.
    """
    seen: list[DevScore] = []
    for score in scores:
        seen.append(score)
        if len(seen) > 1 and len(score) > 1 and all(np.less_equal(score, seen[-2])):
            break
    return max(enumerate(seen), key=lambda pair: pair[1])


def _dev_score(scores: Floats, classes: Ints, dev: HeldOut, has_logits: bool) -> DevScore:
    macro_f1 = round(float(dev.metrics(classes[scores.argmax(axis=1)])[:, MACRO_F1].mean()), 12)
    if not has_logits:
        return (macro_f1,)
    is_true = classes[:, None] == dev.labels
    return macro_f1, float((special.log_softmax(scores, axis=1) * is_true).sum(axis=1).mean())
