"""Simultaneous bands, and the set of estimates that can't be told from the best."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.contrasts import curve_rates, design_of
from benchmarks.simulation import draw_study, lead_for
from wazn.audit.inference.bands import best_set, simultaneous_band
from wazn.audit.inference.estimates import Estimates
from wazn.audit.inference.summaries import score


def means(values):
    return Estimates.of_means(values, np.arange(len(values)))


@pytest.mark.parametrize("title", ["The pilot's shape", "100 roots across 30 sentences"])
def test_a_curves_own_intervals_are_each_probes(title):
    design = design_of(title, 4)
    study = draw_study(design, lead_for(design, 0), np.random.default_rng(0))
    answers = np.vstack(study.contests[0])
    alone = [score(study.test, row).macro_f1_interval for row in answers]
    assert Estimates.of_probes(study.test, answers).intervals() == pytest.approx(np.array(alone))


def test_a_mean_has_the_standard_error_of_its_clusters_and_a_ratio_is_one_of_sums():
    values = np.random.default_rng(0).normal(size=(40, 3))
    found = Estimates.of_means(values, np.arange(40) // 4)
    assert found.variance**0.5 == pytest.approx(stats.sem(values.reshape(10, 4, 3).mean(axis=1)))
    per = np.linspace(1, 2, 40)
    assert Estimates.of_means(values, range(40), per).values == pytest.approx(
        values.sum(axis=0) / per.sum()
    )


def test_a_band_is_sidaks_for_unrelated_estimates_and_hardly_wider_for_copies():
    rng = np.random.default_rng(0)
    half = rng.normal(size=(2_000, 10))
    unrelated = means(np.vstack([half, -half]))  # which has no skew
    copies = means(np.tile(np.vstack([half, -half])[:, :1], 10))
    for estimates, z in [(unrelated, stats.norm.isf((1 - 0.95**0.1) / 2)), (copies, 2.0)]:
        reach = simultaneous_band(estimates, rng)[:, 1] / estimates.variance**0.5
        assert np.median(reach) == pytest.approx(z, abs=0.1)


def test_an_estimate_that_never_varies_keeps_no_width_and_one_cluster_shows_nothing():
    values = np.random.default_rng(0).normal(size=(30, 3)) * [1, 0, 1]
    band = simultaneous_band(means(values), np.random.default_rng(0))
    assert band[1].tolist() == [0, 0]
    alone = Estimates.of_means(values, [0] * 30)
    assert np.isinf(simultaneous_band(alone, np.random.default_rng(0))).all()
    assert best_set(alone, np.random.default_rng(0)) == [0, 1, 2]


def test_the_best_set_uses_the_pairing():
    rng = np.random.default_rng(0)
    values = 10 * rng.normal(size=(100, 1)) + rng.normal(size=(100, 4)) + [0, 1, 1, 0]
    band = simultaneous_band(means(values), rng)
    assert band[:, 0].max() < band[:, 1].min()
    assert best_set(means(values), rng) == [1, 2]


def test_a_flat_curve_is_covered_where_a_few_roots_are_large():
    rates = curve_rates("50 roots", 0, 300, [0])
    assert min(rates["band"], rates["peak"]) >= 0.95
