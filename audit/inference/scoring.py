"""Scores of predictions on a clustered test set, and on reweightings of its clusters."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wazn.packages.arrays import Floats, Ints
from wazn.packages.errors import InputError

MACRO_F1, ACCURACY = 0, 1
"""Columns of a metrics array. Each class's precision, then recall, then F1 follow them."""
METRICS = {"macro-f1": MACRO_F1, "accuracy": ACCURACY}
"""Those by which a lead can be judged."""


_VALUES_AT_ONCE = 1 << 21


def metric_named(name: str) -> str:
    """A key of `METRICS`, from what a user calls it."""
    if (key := name.strip().lower().replace("_", "-")) not in METRICS:
        raise InputError(f"The metric {name!r} is not {' or '.join(METRICS)}.")
    return key


def ratio(top: Floats, bottom: Floats) -> Floats:
    """top / bottom for counts, where 0/0 = 0."""
    return top / np.maximum(bottom, 1)


class Crossing(NamedTuple):
    """The same items clustered by sentence, and by cluster and sentence at once."""

    by_sentence: HeldOut
    by_both: HeldOut


class HeldOut:
    """The true labels and clusters of held-out items.

    The class list is fixed to the labels that occur among them. Predicting another label is a
    miss, and a resample that loses a class scores 0 on it. `sentences` names each item's
    sentence, or is empty for it. Where a sentence spans clusters, `crossing` is set, and
    inference allows for both kinds of dependence.

    Leads are judged by `metric`. Answers that are only known to be right or wrong have one label,
    and are judged by accuracy. Their classes count as pooled, which makes every metric accuracy.

    Every standard error is multiplied by `widening`, which is above 1 for pooled folds.
    """

    def __init__(
        self,
        labels: Ints,
        clusters: ArrayLike,
        sentences: Sequence[str] | None = None,
        metric: int = MACRO_F1,
        widening: float = 1.0,
    ) -> None:
        self.labels, self.metric, self.widening = labels, metric, widening
        self.classes, self.truth = np.unique(labels, return_inverse=True)
        self.is_pooled = (len(self.classes), metric) == (1, ACCURACY)
        self.cluster = np.unique(clusters, return_inverse=True)[1]
        self.clusters = int(self.cluster.max()) + 1
        cells = self.cluster * len(self.classes) + self.truth
        tally = np.bincount(cells, minlength=self.clusters * len(self.classes))
        self.support = tally.reshape(self.clusters, -1).astype(np.float32)
        self.class_sizes = np.bincount(self.truth).astype(np.float64)
        self.crossing = None if sentences is None else self._crossing(sentences)

    def _crossing(self, sentences: Sequence[str]) -> Crossing | None:
        if not any(sentences):
            return None
        # Sentences are numbered as they come, so no draw depends on how they are named. An item
        # with no sentence shares none beyond its cluster.
        numbers: dict[str | int, int] = {}
        sentence = [
            numbers.setdefault(name or cluster, len(numbers))
            for name, cluster in zip(sentences, self.cluster.tolist(), strict=True)
        ]
        by_sentence = HeldOut(self.labels, sentence, None, self.metric, self.widening)
        cells = by_sentence.cluster * self.clusters + self.cluster
        by_both = HeldOut(self.labels, cells, None, self.metric, self.widening)
        return Crossing(by_sentence, by_both) if by_both.clusters > by_sentence.clusters else None

    @property
    def ways(self) -> list[HeldOut]:
        """These items by cluster; where sentences cross clusters, also by sentence and by both."""
        return [self, *(self.crossing or ())]

    @property
    def coarsest(self) -> HeldOut:
        """These items by cluster or by sentence, whichever there are fewer of."""
        if self.crossing and self.crossing.by_sentence.clusters < self.clusters:
            return self.crossing.by_sentence
        return self

    def cluster_sums(self, values: Floats) -> Floats:
        """Each cluster's sum of values [..., item], as [..., cluster]."""
        rows = values.size // len(self.cluster)
        cells = self.cluster + self.clusters * np.arange(rows)[:, None]
        sums = np.bincount(cells.ravel(), values.ravel(), rows * self.clusters)
        return sums.astype(np.float64, copy=False).reshape(*values.shape[:-1], -1)

    def outcomes(self, predictions: Ints) -> Ints:
        """Code each prediction as its class c if right, C + c if wrong, and 2C if no class."""
        count = len(self.classes)
        index = np.searchsorted(self.classes, predictions).clip(max=count - 1)
        code = np.where(index == self.truth, index, count + index)
        stray = 1 if self.is_pooled else 2 * count
        return np.where(self.classes[index] == predictions, code, stray).astype(np.int32)

    def metrics(self, predictions: Ints) -> Floats:
        """[probe, metric] for predictions [probe, item]."""
        return self.metrics_of_outcomes(self.outcomes(predictions))

    def metrics_of_outcomes(self, outcomes: Ints) -> Floats:
        """As `metrics`, for predictions that are already coded."""
        return self.metrics_of_tallies(self._tally(outcomes, np.arange(len(outcomes))[:, None]))

    def cluster_tallies(self, outcomes: Ints) -> Floats:
        """How often one probe's coded predictions have each code, [cluster, code]."""
        return self._tally(outcomes, self.cluster).astype(np.float32)

    def _tally(self, outcomes: Ints, unit: Ints) -> Ints:
        """[unit, code], where `unit` numbers the outcomes that are counted together."""
        codes = 2 * len(self.classes) + 1
        cells = (outcomes + codes * unit).ravel()
        return np.bincount(cells, minlength=codes * (unit.max(initial=-1) + 1)).reshape(-1, codes)

    def metrics_of_tallies(self, tallies: Floats | Ints) -> Floats:
        """As `metrics`, from how often each probe has each code, [probe, code]."""
        count, tally = len(self.classes), tallies[:, :, None].astype(np.float64)
        support = np.repeat(self.class_sizes[None], len(tally), axis=0)
        return _mean_metrics(tally[:, :count], tally[:, :count] + tally[:, count:-1], support)

    def reweighted(self, predictions: Ints, weights: Ints, exact: bool = True) -> Floats:
        """The probes' mean metrics under each row of cluster weights, [resample, metric].

        Counts are exact either way; without `exact`, their ratios are taken in float32.
        """

        def sums(counts: Floats, rows: slice) -> Floats:
            return weights[rows].astype(np.float32) @ counts

        return self._resampled(predictions, len(weights), sums, np.float64 if exact else np.float32)

    def leaving_one_out(self, predictions: Ints) -> Floats:
        """The probes' mean metrics without each cluster in turn, [cluster, metric]."""

        def sums(counts: Floats, rows: slice) -> Floats:
            return np.ones(self.clusters, np.float32) @ counts - counts[rows]

        return self._resampled(predictions, self.clusters, sums, np.float64)

    def macro_f1_leaving_one_out(self, predictions: Ints) -> Floats:
        """Each probe's own macro-F1 without each cluster in turn, [cluster, probe]."""
        support, parts = (self.class_sizes - self.support)[:, :, None], []
        step = max(1, _VALUES_AT_ONCE // self.support.size)
        for first in range(0, len(predictions), step):
            counts = self._cluster_counts(predictions[first : first + step])
            hits, predicted = (counts.sum(axis=0, dtype=np.float64) - counts).swapaxes(0, 1)
            parts.append(2 * ratio(hits, predicted + support).mean(axis=1))
        return np.hstack(parts)

    def _resampled(
        self, predictions: Ints, resamples: int, sums: Callable[[Floats, slice], Floats], kind: type
    ) -> Floats:
        """`sums` adds counts [cluster, any] up, for some of the resamples."""
        count = len(self.classes)
        total = np.zeros((resamples, 2 + 3 * count))
        step = max(1, min(512, 8 * _VALUES_AT_ONCE // (self.clusters * count)))
        for first in range(0, len(predictions), step):
            counts = self._cluster_counts(predictions[first : first + step])
            size = max(1, _VALUES_AT_ONCE // max(counts[0].size, self.clusters))
            for rows in (slice(start, start + size) for start in range(0, resamples, size)):
                summed: Floats = sums(counts.reshape(self.clusters, -1), rows)
                summed = summed.astype(kind, copy=False)
                hits, predicted = summed.reshape(-1, *counts.shape[1:]).swapaxes(0, 1)
                means = _mean_metrics(hits, predicted, sums(self.support, rows).astype(kind))
                total[rows] += means * np.float64(counts.shape[-1])
        return total / len(predictions)

    def _cluster_counts(self, predictions: Ints) -> Floats:
        """[cluster, (hits, predicted), class, probe]."""
        count, probes = len(self.classes), len(predictions)
        columns = self.outcomes(predictions) * probes + np.arange(probes)[:, None]
        width = (2 * count + 1) * probes
        tally = np.zeros((self.clusters, width), np.float32)
        np.add.at(tally.reshape(-1), (self.cluster * width + columns).ravel(), np.float32(1))
        counts = tally[:, : 2 * count * probes].copy().reshape(self.clusters, 2, count, probes)
        counts[:, 1] += counts[:, 0]
        return counts


def _mean_metrics(hits: Floats, predicted: Floats, support: Floats) -> Floats:
    """Average over probes, from counts [resample, class, probe] and support [resample, class]."""
    precision = ratio(hits, predicted).mean(axis=2)
    f1 = 2 * ratio(hits, predicted + support[:, :, None]).mean(axis=2)
    mean_hits = hits.mean(axis=2)
    accuracy = ratio(mean_hits.sum(axis=1), support.sum(axis=1))
    return np.column_stack([f1.mean(axis=1), accuracy, precision, ratio(mean_hits, support), f1])
