"""The root-swap test and the bootstrap, beside `scipy.stats` with vectorised statistics.

The peer gets each root's counts ready made, and computes macro-F1 alone, where our bootstrap also
gives accuracy and each class's precision, recall and F1.
"""

import time
from collections.abc import Callable
from functools import partial
from unittest import mock

import numpy as np
from scipy import stats

from benchmarks.harness import SCRATCH, header, in_turns, row, seconds
from benchmarks.inputs import QWEN, pilot_bundle
from wazn.audit.inference import leads, summaries
from wazn.audit.inference.bootstrap import bootstrap_changes
from wazn.audit.inference.permutation import swap_test
from wazn.audit.inference.scoring import HeldOut
from wazn.audit.run import run_audit
from wazn.packages.bundle import open_bundle

DRAWS = 9_999
_VALUES_A_BATCH = 1 << 22


def macro_f1(counts: np.ndarray) -> np.ndarray:
    """From [..., (hits, predicted + true), class]."""
    return (2 * counts[..., 0, :] / np.maximum(counts[..., 1, :], 1)).mean(axis=-1)


def scipy_tests(counts: np.ndarray, by_weights: bool, draws: int) -> tuple[float, float]:
    """The swap's p and the bootstrap's SE, from counts [root, probe, 2, class]; probe 0 is ours."""
    (roots, probes), rng = counts.shape[:2], np.random.default_rng(0)

    def swapped(picks: np.ndarray, axis: int) -> np.ndarray:
        return macro_f1(counts[np.arange(roots), picks.astype(int)].sum(axis=-3))

    def gain(drawn: np.ndarray, axis: int) -> np.ndarray:
        if by_weights:
            weights = np.apply_along_axis(np.bincount, -1, drawn, minlength=roots)
            f1 = macro_f1(np.tensordot(weights.astype(np.float32), counts, 1))
        else:
            f1 = macro_f1(counts[drawn].sum(axis=-4))
        return f1[..., 0] - f1[..., 1:].mean(axis=-1)

    swap = stats.monte_carlo_test(
        np.zeros(roots), lambda size: rng.integers(probes, size=size), swapped, vectorized=True,
        n_resamples=draws, batch=_VALUES_A_BATCH // counts[:, 0].size, alternative="greater",
    )  # fmt: skip
    batch = _VALUES_A_BATCH // (counts[0].size if by_weights else counts.size) + 1
    bootstrap = stats.bootstrap(
        (np.arange(roots),), gain, vectorized=True, n_resamples=draws, batch=batch,
        method="percentile", rng=rng,
    )  # fmt: skip
    return swap.pvalue, bootstrap.standard_error


def compare(title: str, test: HeldOut, controls: int) -> None:
    rng = np.random.default_rng(0)
    guesses = rng.integers(3, size=(controls + 1, len(test.labels)))
    pool = np.where(rng.random(guesses.shape) < 0.7, test.labels, guesses)
    said, true = np.eye(3, dtype=np.float32)[pool.T], np.eye(3)[test.labels, None]
    counts = np.zeros((test.clusters, len(pool), 2, 3), np.float32)
    np.add.at(counts, test.cluster, np.stack([said * true, said + true], axis=2))

    def ours() -> float:
        bootstrap_changes(leads.Lead(test, pool[0], pool[1:], "fixed"), "abc", DRAWS, rng)
        return swap_test(test, pool[0], pool, DRAWS, rng)

    np.testing.assert_allclose(ours(), scipy_tests(counts, True, DRAWS)[0], atol=0.03)
    few = int(np.clip(4e8 // counts.size, 20, DRAWS))
    timers = {
        "wazn": partial(seconds, ours),
        "indexing": lambda: seconds(lambda: scipy_tests(counts, False, few)) * DRAWS / few,
        "weights": partial(seconds, partial(scipy_tests, counts, True, DRAWS)),
    }
    our_time, *peers = in_turns(timers, 2).values()
    row(title, controls, our_time, *(theirs / our_time for theirs in peers))


def share_of_an_audit(title: str) -> None:
    spent = []

    def timed(function: Callable[..., object]) -> Callable[..., object]:
        def run(*arguments: object) -> object:
            start, result = time.perf_counter(), function(*arguments)
            spent.append(time.perf_counter() - start)
            return result

        return run

    with (
        mock.patch.object(leads, "swap_test", timed(swap_test)),
        mock.patch.object(summaries, "bootstrap_changes", timed(bootstrap_changes)),
    ):
        whole = seconds(partial(run_audit, pilot_bundle(title), SCRATCH / title))
    row(title, whole, f"{sum(spent) / whole:.0%}")


def main() -> None:
    with open_bundle(pilot_bundle("GPT-2")) as bundle:
        items = bundle.items.take(np.flatnonzero(np.equal(bundle.items["split"], "test")).tolist())
    labels, roots = (np.unique(items[c], return_inverse=True)[1] for c in ("pos", "group"))
    tenfold = HeldOut(np.tile(labels, 10), (roots + 1_000 * np.arange(10)[:, None]).ravel())
    header("Test set", "Controls", "wazn, s", "scipy, by indexing", "scipy, by a matrix product")
    for title, test in [("The pilot's", HeldOut(labels, roots)), ("Ten times that", tenfold)]:
        for controls in (39, 1_999):
            compare(title, test, controls)
    header("`run_audit` on the pilot's items", "Seconds", "In these two")
    for title in (QWEN, "mBERT"):
        share_of_an_audit(title)


if __name__ == "__main__":
    main()
