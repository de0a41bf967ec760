from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import f1_score, precision_recall_fscore_support

from wazn.audit.inference.bootstrap import bootstrap_changes
from wazn.audit.inference.leads import Lead
from wazn.audit.inference.permutation import chance_test, swap_test
from wazn.audit.inference.regression import cross_check
from wazn.audit.inference.resampling import bootstrap_weights
from wazn.audit.inference.scoring import HeldOut


def sample(seed, items=30, clusters=8, probes=4):
    """Labels, clusters and predictions, some of which are no class at all."""
    rng = np.random.default_rng(seed)
    labels = 2 * (rng.permutation(items) % 3)
    guesses = rng.integers(6, size=(probes, items))
    return (
        labels,
        np.arange(items) % clusters,
        np.where(rng.random(guesses.shape) < 0.6, labels, guesses),
    )


def macro_f1(labels, predictions):
    return f1_score(labels, predictions, labels=[0, 2, 4], average="macro", zero_division=0)


@given(st.integers(0, 999))
def test_reweighted_metrics_equal_scikit_learns_on_the_resampled_rows(seed):
    labels, clusters, predictions = sample(seed, items=12, clusters=6, probes=2)
    test = HeldOut(labels, clusters)
    weights = bootstrap_weights(6, 1, np.random.default_rng(seed))
    for ours, rows in [
        (test.metrics(predictions).mean(axis=0), np.arange(12)),
        (test.reweighted(predictions, weights)[0], np.repeat(np.arange(12), weights[0][clusters])),
    ]:
        theirs = []
        for answers in predictions[:, rows]:
            p, r, f, _ = precision_recall_fscore_support(
                labels[rows], answers, labels=[0, 2, 4], average=None, zero_division=0
            )
            theirs.append([f.mean(), (answers == labels[rows]).mean(), *p, *r, *f])
        np.testing.assert_allclose(ours, np.mean(theirs, axis=0), atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("probes", [2, 3])
def test_the_swap_test_equals_exact_enumeration(seed, probes):
    labels, clusters, pool = sample(seed, items=15, clusters=5, probes=probes)
    observed = macro_f1(labels, pool[0])
    mixed = (
        pool[np.array(picks)[clusters], np.arange(15)] for picks in product(range(probes), repeat=5)
    )
    exact = np.mean([macro_f1(labels, answers) >= observed - 1e-12 for answers in mixed])
    ours = swap_test(HeldOut(labels, clusters), pool[0], pool, 100_000, np.random.default_rng(0))
    assert ours == pytest.approx(exact, abs=0.006)


def test_the_chance_test_equals_exact_enumeration_of_whole_clusters():
    # Three clusters of one word twice, then three of two different words.
    rows, clusters = np.array([0, 0, 1, 1, 2, 2, 3, 4, 5, 6, 7, 8]), np.repeat(range(6), 2)
    labels = np.array([0, 0, 2, 2, 4, 4, 0, 2, 2, 4, 0, 0])
    predictions = np.array([0, 0, 2, 2, 2, 2, 0, 4, 2, 4, 2, 0])
    orders = product(permutations(range(3)), permutations(range(3, 6)), product([1, -1], repeat=3))
    moved = (
        np.concatenate(
            [
                labels.reshape(6, 2)[g][::step]
                for g, step in zip([*a, *b], [1, 1, 1, *flips], strict=True)
            ]
        )
        for a, b, flips in orders
    )
    null = np.array([macro_f1(shuffled, predictions) for shuffled in moved])
    mean, p = chance_test(
        HeldOut(labels, clusters), predictions[None], rows, 50_000, np.random.default_rng(0)
    )
    assert mean[0] == pytest.approx(null.mean(), abs=0.004)
    assert p[0] == pytest.approx((null >= macro_f1(labels, predictions) - 1e-12).mean(), abs=0.004)


def test_the_bootstrap_agrees_with_scipys_and_with_statsmodels():
    labels, clusters, predictions = sample(3, items=600, clusters=150)
    test, rng = HeldOut(labels, clusters), np.random.default_rng(0)
    lead = Lead(test, predictions[0], predictions[1:], "fixed")
    ours = bootstrap_changes(lead, "a_b_c", 9_999, rng)
    right = predictions == labels
    by_cluster = np.bincount(clusters, right[0] - right[1:].mean(axis=0)) / 4
    theirs = stats.bootstrap(
        [by_cluster], np.mean, method="percentile", rng=rng
    ).confidence_interval
    assert ours.accuracy.percentile_interval == pytest.approx(tuple(theirs), abs=0.003)
    cross = cross_check(test, predictions[0], predictions[1:])
    assert cross.accuracy_delta == pytest.approx(ours.accuracy.delta)
    assert cross.interval == pytest.approx(ours.accuracy.interval, abs=0.003)
    assert [(change.label, change.support) for change in ours.classes] == [
        ("a", 200),
        ("b", 200),
        ("c", 200),
    ]


def test_resamples_that_lose_a_class_are_counted():
    labels = np.array([1] + [0] * 9)
    lead = Lead(HeldOut(labels, range(10)), labels, 0 * labels[None], "fixed")
    changes = bootstrap_changes(lead, "ab", 9_999, np.random.default_rng(0))
    assert changes.draws_missing_a_class / 9_999 == pytest.approx(0.9**10, abs=0.02)
