"""Two permutation tests over whole clusters.

Where sentences cross clusters, no permutation keeps both together: the connected sets of the two
are often the whole test set. So each test permutes one kind of unit, and its null distribution is
stretched by the covariance that the other kind adds. With no such covariance it stays exact.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np

from wazn.audit.inference.resampling import TIE, blocks
from wazn.audit.inference.scoring import MACRO_F1, HeldOut, ratio
from wazn.packages.arrays import Floats, Ints


def swap_test(
    test: HeldOut,
    selected: Ints,
    pool: Ints,
    draws: int,
    rng: np.random.Generator,
    missed: float = 0.0,
) -> float:
    """One-sided p that `selected` is no better than the probes of `pool`, which includes it.

    Under the null hypothesis it doesn't matter which probe answered for a cluster, so each draw
    lets every cluster take the predictions of a probe picked at random. `missed` is from
    `missed_variance`.
    """
    if not draws:
        return 1.0
    observed = test.metrics(selected[None])[0, test.metric]
    metrics_of, null = _mixtures(test, pool), []
    for size in blocks(draws, 8 * len(selected)):
        picks = rng.integers(len(pool), size=(size, test.clusters), dtype=np.int32)
        null.append(metrics_of(picks)[:, test.metric])
    return _p_value(observed, np.concatenate(null), missed, test.widening)


def _mixtures(test: HeldOut, pool: Ints) -> Callable[[Ints], Floats]:
    """From the probe that answers for each cluster, [draw, cluster], to the draws' metrics."""
    if len(pool) == 2:  # the picks are 0 or 1, so the tallies are one matrix product
        first, second = map(test.cluster_tallies, test.outcomes(pool))
        total, change = first.sum(axis=0), second - first
        return lambda picks: test.metrics_of_tallies(total + picks.astype(np.float32) @ change)
    outcomes = test.outcomes(pool).T.ravel()
    starts = np.arange(pool.shape[1], dtype=np.int32) * len(pool)
    return lambda picks: test.metrics_of_outcomes(
        outcomes.take(picks.take(test.cluster, axis=1) + starts)
    )


def chance_test(
    test: HeldOut, predictions: Ints, rows: Ints, draws: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """For each probe: its mean macro-F1 on permuted labels, and its one-sided p.

    Labels move between whole clusters whose `rows` repeat in the same pattern, since repeated
    words share both their label and their prediction. They also move between a cluster's words
    that are repeated as often, or a design in which every root has every label would never change.
    """
    observed = test.metrics(predictions)[:, MACRO_F1]
    alike = _alike_clusters(test.cluster, rows)
    null = []
    for size in blocks(draws, len(rows)):
        truth = np.empty((size, len(rows)), np.int32)
        for lengths, items in alike.items():
            order = rng.permuted(np.tile(np.arange(len(items)), (size, 1)), axis=1)
            keys = np.repeat(
                lengths + rng.random((size, len(items), len(lengths))), lengths, axis=2
            )
            truth[:, items] = np.take_along_axis(test.truth[items][order], keys.argsort(), axis=2)
        f1 = np.zeros((size, len(predictions)))
        for index, label in enumerate(test.classes):
            said = (predictions == label).astype(np.float32)
            hits = ((truth == index).astype(np.float32) @ said.T).astype(np.float64)
            f1 += 2 * ratio(hits, said.sum(axis=1) + test.class_sizes[index])
        null.append(f1 / len(test.classes))
    scores = np.concatenate(null)
    missed = [_missed_by_chance(test, answers) for answers in predictions]
    p_value = partial(_p_value, widening=test.widening)
    return scores.mean(axis=0), np.array(
        list(map(p_value, observed, scores.T, missed, strict=True))
    )


def _alike_clusters(cluster: Ints, rows: Ints) -> dict[tuple[int, ...], Ints]:
    """For each pattern of repeats, its clusters' items as [cluster, place]."""
    repeats: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for item, (unit, row) in enumerate(zip(cluster.tolist(), rows.tolist(), strict=True)):
        repeats[unit][row].append(item)
    patterns = defaultdict(list)
    for by_row in repeats.values():
        runs = sorted(by_row.values(), key=len)
        patterns[tuple(map(len, runs))].append([item for run in runs for item in run])
    return {lengths: np.array(items) for lengths, items in patterns.items()}


def missed_variance(by_unit: Floats, by_both: Floats) -> float:
    """The covariance between items that share the unit that is not permuted, but not the other.

    The arguments are a statistic's parts, centred as the null hypothesis says, summed each way.
    """
    return max(0.0, float(by_unit @ by_unit - by_both @ by_both))


def _missed_by_chance(test: HeldOut, predictions: Ints) -> float:
    """Labels and predictions that both go by sentence agree by luck a sentence at a time."""
    if not test.crossing:
        return 0.0
    true = (test.labels[:, None] == test.classes).astype(float)
    said = (predictions[:, None] == test.classes).astype(float)
    worth = 2 / (true + said).sum(axis=0) / len(test.classes)
    parts = ((true - true.mean(axis=0)) * (said - said.mean(axis=0))) @ worth
    return missed_variance(*(way.cluster_sums(parts) for way in test.crossing))


def _p_value(observed: float, null: Floats, missed: float, widening: float) -> float:
    """The share of `null` that is as good, once it is widened and given `missed` more variance."""
    if missed or widening > 1:
        shrinkage = np.sqrt(null.var() / (widening**2 * null.var() + missed or 1))
        observed = float(null.mean() + shrinkage * (observed - null.mean()))
    return (1 + int((null >= observed - TIE).sum())) / (len(null) + 1)
