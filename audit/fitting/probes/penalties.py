"""Choose a probe's penalty on the dev split."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from wazn.audit.fitting.probes.kinds import KINDS, Probe
from wazn.audit.fitting.probes.prober import Prober
from wazn.audit.inference.scoring import MACRO_F1, HeldOut
from wazn.packages.arrays import Floats, Ints
from wazn.packages.report.findings import LayerSet
from wazn.packages.report.findings.probe_names import STRONGER, WEAKER


class DevScore(NamedTuple):
    """Means over the dev items and the sets of layers."""

    macro_f1: float
    bits: float | None
    """The log loss, if the probe has a likelihood."""

    @property
    def loss(self) -> float:
        """Macro-F1 jumps with one word, so it serves only where there is no likelihood."""
        return -self.macro_f1 if self.bits is None else self.bits


class Tried(NamedTuple):
    """One penalty, on some sets of layers."""

    probe: Probe
    dev: DevScore
    answers: Ints
    """On the test items, [set, item]."""


@dataclass(frozen=True)
class Search:
    best: Tried
    nearby: dict[str, Tried]
    """The next penalty each way, or the best itself at an end. Empty if there was no choice."""
    test_scores: Floats
    """The best's decision values, [set, class, test item]."""


def search_penalty(
    prober: Prober,
    sets: Sequence[LayerSet],
    probes: Sequence[Probe],
    dev: HeldOut,
    dev_rows: Ints,
    test_rows: Ints,
) -> Search:
    """`probes` run from the strongest penalty to the weakest.

    Weak penalties are the slowest to fit, so where there is a likelihood, which changes smoothly,
    the search ends at the first step that doesn't improve it.
    """
    has_logits, classes = KINDS[probes[0].kind].gives_logits, prober.training.classes
    rows = np.concatenate([dev_rows, test_rows])
    tried: list[Tried] = []
    test_scores: Floats = np.empty(0)
    best = 0
    for step, probe in enumerate(probes):
        on_dev, on_test = np.split(prober.scores(sets, rows, probe), [len(dev_rows)], axis=2)
        score = _dev_score(on_dev, classes, dev, has_logits)
        tried.append(Tried(probe, score, classes[on_test.argmax(axis=1)].astype(np.int32)))
        if not step or score.loss < tried[best].dev.loss:
            best, test_scores = step, on_test
        elif has_logits:
            break
    nearby = {STRONGER: tried[max(best - 1, 0)], WEAKER: tried[min(best + 1, len(tried) - 1)]}
    return Search(tried[best], nearby if len(probes) > 1 else {}, test_scores)


def code_lengths(scores: Floats, classes: Ints, labels: Ints, trained: int, kinds: int) -> Floats:
    """The bits [set, item] in which logits [set, class, item] of these `classes` send the labels.

    The probe, of `trained` items, is mixed with one item's weight of the uniform code over all
    `kinds` of label. So a class that it never saw costs a finite number of bits.
    """
    p = (special.softmax(scores, axis=1) * (classes[:, None] == labels)).sum(axis=1)
    return -np.log2((trained * p + 1 / kinds) / (trained + 1))


def _dev_score(scores: Floats, classes: Ints, dev: HeldOut, has_logits: bool) -> DevScore:
    macro_f1 = round(float(dev.metrics(classes[scores.argmax(axis=1)])[:, MACRO_F1].mean()), 12)
    if not has_logits:
        return DevScore(macro_f1, None)
    is_true = classes[:, None] == dev.labels
    likelihood = (special.log_softmax(scores, axis=1) * is_true).sum(axis=1).mean()
    return DevScore(macro_f1, round(float(-likelihood / np.log(2)), 9))
