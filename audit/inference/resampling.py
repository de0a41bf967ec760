"""The jackknife, the bootstrap and two permutation tests, all over whole clusters."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy import special

from wazn.audit.inference.scoring import MACRO_F1, HeldOut, ratio
from wazn.packages.arrays import Floats, Ints

TIE = 1e-12
"""Scores this close are equal: the same fractions may be summed in another order."""

_VALUES_AT_ONCE = 1 << 21


def t_quantile(freedom: int, level: float = 0.975) -> float:
    """Student's t. Half-widths of 95% intervals are this many standard errors."""
    return float(special.stdtrit(freedom, level))


def jackknife_variance(test: HeldOut, predictions: Ints, controls: Ints | None = None) -> Floats:
    """Delete-one-cluster variance of each metric of a probe, less the controls' mean if given."""
    values = test.leaving_one_out(predictions[None])
    if controls is not None:
        values -= test.leaving_one_out(controls)
    return (test.clusters - 1) * values.var(axis=0)


def bootstrap_weights(clusters: int, draws: int, rng: np.random.Generator) -> Ints:
    """How often each cluster is drawn, [draw, cluster]."""
    blocks = []
    for size in _blocks(draws, clusters):
        cells = rng.integers(clusters, size=(size, clusters)) + clusters * np.arange(size)[:, None]
        blocks.append(np.bincount(cells.ravel(), minlength=cells.size).astype(np.int8))
    return np.concatenate(blocks).reshape(draws, clusters)


def swap_test(
    test: HeldOut, selected: Ints, pool: Ints, draws: int, rng: np.random.Generator
) -> float:
    """One-sided p that `selected` is no better than the probes of `pool`, which includes it.

    Under the null hypothesis it doesn't matter which probe answered for a cluster, so each draw
    lets every cluster take the predictions of a probe picked at random.
    """
    observed = test.metrics(selected[None])[0, MACRO_F1]
    outcomes = test.outcomes(pool).T.ravel()
    starts = np.arange(len(selected), dtype=np.int32) * len(pool)
    as_good = 0
    for size in _blocks(draws, 8 * len(selected)):
        picks = rng.integers(len(pool), size=(size, test.clusters), dtype=np.int32)
        mixed = outcomes.take(picks.take(test.cluster, axis=1) + starts)
        as_good += int((test.metrics_of_outcomes(mixed)[:, MACRO_F1] >= observed - TIE).sum())
    return (1 + as_good) / (draws + 1)


def chance_test(
    test: HeldOut, predictions: Ints, rows: Ints, draws: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """For each probe: its mean macro-F1 on permuted labels, and the one-sided p of its own.

    Labels move between whole clusters whose `rows` repeat in the same pattern, since repeated
    words share both their label and their prediction. They also move between a cluster's words
    that are repeated as often, or a design in which every root has every label would never change.
    """
    observed = test.metrics(predictions)[:, MACRO_F1]
    alike = _alike_clusters(test.cluster, rows)
    support = test.support.sum(axis=0)
    null = []
    for size in _blocks(draws, len(rows)):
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
            f1 += 2 * ratio(hits, said.sum(axis=1) + support[index])
        null.append(f1 / len(test.classes))
    scores = np.concatenate(null)
    return scores.mean(axis=0), (1 + (scores >= observed - TIE).sum(axis=0)) / (draws + 1)


def _alike_clusters(cluster: Ints, rows: Ints) -> dict[tuple[int, ...], Ints]:
    """For each pattern of repeats, its clusters' items as [cluster, place]."""
    repeats: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for item, (own, row) in enumerate(zip(cluster.tolist(), rows.tolist(), strict=True)):
        repeats[own][row].append(item)
    patterns = defaultdict(list)
    for by_row in repeats.values():
        runs = sorted(by_row.values(), key=len)
        patterns[tuple(map(len, runs))].append([item for run in runs for item in run])
    return {lengths: np.array(items) for lengths, items in patterns.items()}


def _blocks(draws: int, width: int) -> Iterator[int]:
    step = max(1, _VALUES_AT_ONCE // width)
    return (min(step, draws - start) for start in range(0, draws, step))
