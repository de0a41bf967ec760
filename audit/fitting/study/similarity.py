"""Centred kernel alignment between layers, within a model and across models."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, combinations_with_replacement

import numpy as np

from wazn.audit.fitting.probes.features import mean_and_scale
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.settings import ProbeSettings
from wazn.packages.arrays import Floats
from wazn.packages.report.findings import Similarity
from wazn.packages.runtime.digests import seeded_hash

MAX_ITEMS = 400
MIN_ITEMS = 20
PERMUTATIONS = 19


def similarities(
    tasks: Mapping[str, Sequence[Task]], settings: ProbeSettings
) -> Iterator[Similarity]:
    """For each pair of bundles, on the stimuli that they share. A bundle has a task for each site.

    Only a thorough audit also aligns each bundle with itself.
    The null maximum is the largest alignment of any two layers under 19 shufflings of the items.
    """
    stimuli = {
        name: {f"{root} {pattern} {affixes}": item for item, (root, pattern, *affixes) in enumerate(
            zip(*map(sites[0].items.get, ("root", "pattern", "prefix", "suffix")), strict=True))}
        for name, sites in tasks.items()
    }  # fmt: skip
    pairs = combinations_with_replacement if settings.thorough else combinations
    for first, second in pairs(tasks, 2):
        shared = stimuli[first].keys() & stimuli[second].keys()
        sample = sorted(shared, key=lambda key: seeded_hash(settings.seed, key))[:MAX_ITEMS]
        if len(sample) < MIN_ITEMS:
            continue
        A, B = (
            _grams(tasks[name], [stimuli[name][key] for key in sample]) for name in (first, second)
        )
        rng, flat = settings.rng("cka"), A.reshape(len(A), -1)
        orders = (rng.permutation(len(sample)) for _ in range(PERMUTATIONS))
        null = max((flat @ B.take(o, 1).take(o, 2).reshape(len(B), -1).T).max() for o in orders)
        cka = (flat @ B.reshape(len(B), -1).T).astype(float).round(4).tolist()
        yield Similarity(first, second, len(sample), cka, round(float(null), 4))


def debiased_gram(X: Floats) -> Floats:
    """The U-centred Gram matrix at unit norm (Székely and Rizzo), of features [item, width].

    The inner product of two is CKA with the unbiased estimate of HSIC, which is near 0 for
    unrelated states even when they are wider than there are items.
    """
    K, n = X @ X.T, len(X)
    np.fill_diagonal(K, 0)
    sums = K.sum(axis=0)
    K += sums.sum() / ((n - 1) * (n - 2)) - (sums + sums[:, None]) / (n - 2)
    np.fill_diagonal(K, 0)
    return K / (np.linalg.norm(K) or 1)


def _grams(sites: Sequence[Task], items: list[int]) -> Floats:
    grams = []
    for layer in range(sites[0].layers):
        for task in sites:
            X = task.states.read(layer)[task.rows[items]].astype(np.float64)
            mean, scale = mean_and_scale(X, np.ones(len(X)))
            grams.append(debiased_gram((X - mean) / scale).astype(np.float32))
    return np.stack(grams)
