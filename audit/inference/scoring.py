"""Scores of predictions on a clustered test set, and on reweightings of its clusters."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from wazn.packages.arrays import Floats, Ints

MACRO_F1, ACCURACY = 0, 1
"""Columns of a metrics array. Each class's precision, then recall, then F1 follow them."""

_VALUES_AT_ONCE = 1 << 21


def ratio(top: Floats, bottom: Floats) -> Floats:
    """top / bottom for counts, where 0/0 = 0."""
    return top / np.maximum(bottom, 1)


class HeldOut:
    """The true labels and clusters of held-out items.

    The class list is fixed to the labels that occur among them. Predicting another label is a
    miss, and a resample that loses a class scores 0 on it.
    """

    def __init__(
        self, labels: Ints, clusters: ArrayLike, sentences: Sequence[str] | None = None
    ) -> None:
        self.labels, self.sentences = labels, sentences
        self.classes, self.truth = np.unique(labels, return_inverse=True)
        self.cluster = np.unique(clusters, return_inverse=True)[1]
        self.clusters = int(self.cluster.max()) + 1
        self.support = np.zeros((self.clusters, len(self.classes)), np.float32)
        np.add.at(self.support, (self.cluster, self.truth), 1)

    def outcomes(self, predictions: Ints) -> Ints:
        """Code each prediction as its class c if right, C + c if wrong, and 2C if no class."""
        count = len(self.classes)
        index = np.searchsorted(self.classes, predictions).clip(max=count - 1)
        code = np.where(index == self.truth, index, count + index)
        return np.where(self.classes[index] == predictions, code, 2 * count).astype(np.int32)

    def metrics(self, predictions: Ints) -> Floats:
        """[probe, metric] for predictions [probe, item]."""
        return self.metrics_of_outcomes(self.outcomes(predictions))

    def metrics_of_outcomes(self, outcomes: Ints) -> Floats:
        """As `metrics`, for predictions that are already coded."""
        count = len(self.classes)
        cells = outcomes + (2 * count + 1) * np.arange(len(outcomes))[:, None]
        flat = np.bincount(cells.ravel(), minlength=len(outcomes) * (2 * count + 1))
        tally = flat.reshape(len(outcomes), -1, 1).astype(np.float64)
        support = np.repeat(self.support.sum(axis=0, dtype=np.float64)[None], len(tally), axis=0)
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
                own = sums(counts.reshape(self.clusters, -1), rows).reshape(-1, *counts.shape[1:])
                own = own.astype(kind, copy=False)
                means = _mean_metrics(own[:, 0], own[:, 1], sums(self.support, rows).astype(kind))
                total[rows] += means * np.float64(counts.shape[-1])
        return total / len(predictions)

    def _cluster_counts(self, predictions: Ints) -> Floats:
        """[cluster, (hits, predicted), class, probe]."""
        count, probes = len(self.classes), len(predictions)
        columns = self.outcomes(predictions) * probes + np.arange(probes)[:, None]
        rows = np.broadcast_to(self.cluster, columns.shape)
        tally = sparse.coo_array(
            (np.ones(columns.size, np.float32), (rows.ravel(), columns.ravel())),
            shape=(self.clusters, (2 * count + 1) * probes),
        ).toarray()
        counts = tally[:, : 2 * count * probes].copy().reshape(self.clusters, 2, count, probes)
        counts[:, 1] += counts[:, 0]
        return counts


def _mean_metrics(hits: Floats, predicted: Floats, support: Floats) -> Floats:
    """Average over probes, from counts [resample, class, probe] and support [resample, class]."""
    precision = ratio(hits, predicted).mean(axis=2)
    f1 = 2 * ratio(hits, predicted + support[:, :, None]).mean(axis=2)
    mean_hits = hits.mean(axis=2)
    accuracy = mean_hits.sum(axis=1) / support.sum(axis=1)
    return np.column_stack([f1.mean(axis=1), accuracy, precision, ratio(mean_hits, support), f1])
