"""Intervals, tests and verdicts where test sets are small, lumpy or share sentences."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests

from tests.audit.test_inference import macro_f1, sample
from wazn.audit.inference import summaries
from wazn.audit.inference.comparison import holm, judge_family
from wazn.audit.inference.leads import Lead
from wazn.audit.inference.permutation import chance_test
from wazn.audit.inference.regression import clustered_fit
from wazn.audit.inference.scoring import HeldOut
from wazn.audit.settings import Settings
from wazn.packages.report.findings import Gain, Selection
from wazn.packages.report.findings.inference import Limits
from wazn.reports.inconclusive import why_inconclusive

NAMES = "a_b_c_"


@dataclass(frozen=True)
class Finding:
    gain: Gain
    p_holm: float = 1.0
    verdict: str = ""
    nearby: tuple = ()


def gain_of(test, selected, controls, kind="fixed", draws=999):
    return Lead(test, selected, controls, kind).gain(NAMES, draws, np.random.default_rng(0))


def compared(test, selected, controls, kind="fixed"):
    quick, chosen = Settings(draws=499).inference, Selection(1, (0,))
    return summaries.compare(("b", "t"), test, NAMES, selected, controls, kind, quick, chosen)


def width(interval):
    return interval[1] - interval[0]


def left_out(labels, selected, controls, units):
    """Δ without each unit in turn, by scikit-learn."""
    return np.array(
        [
            macro_f1(labels[kept], selected[kept])
            - np.mean([macro_f1(labels[kept], control[kept]) for control in controls])
            for kept in (units != unit for unit in np.unique(units))
        ]
    )


@pytest.mark.parametrize("kind", ["all", "sampled", "fixed"])
def test_the_interval_is_the_documented_formula_written_out(kind):
    labels, clusters, predictions = sample(1, items=240, clusters=12, probes=5)
    selected, controls = predictions[0], predictions if kind == "all" else predictions[1:]
    deltas = left_out(labels, selected, controls, clusters)
    scores = np.array([macro_f1(labels, control) for control in controls])
    delta, influence = macro_f1(labels, selected) - scores.mean(), deltas.mean() - deltas

    def item_step(probes, label):
        total = (probes == label).sum() / len(probes) + 80
        return (2 - 2 * (probes[:, labels == label] == label).sum() / len(probes) / total) / (
            total + 1
        )

    steps = [(item_step(selected[None], c) + item_step(controls, c)) / 2 / 3 for c in (0, 2, 4)]
    variance = 11 / 12 * (influence**2).sum() + np.sum(np.square(steps))
    luck = scores.var(ddof=1) / 4 if kind == "sampled" else 0
    half = np.hypot(stats.t.ppf(0.975, 11) * variance**0.5, stats.t.ppf(0.975, 3) * luck**0.5)
    errors = np.array([selected != labels, (controls != labels).mean(axis=0)])
    errors -= errors.mean(axis=1, keepdims=True)
    together = (errors.reshape(2, 20, 12).sum(axis=1) ** 2).sum() / 2
    step = (together + 20**2) / ((errors**2).sum() / 2 + 20) / 240
    skew = (2 * 1.959964**2 + 1) / 6 * (influence**3).sum() / (variance + luck)

    gain = gain_of(HeldOut(labels, clusters), selected, controls, kind)
    assert gain.interval == pytest.approx(
        (delta - half - step + min(skew, 0), delta + half + step + max(skew, 0))
    )
    assert stats.t.ppf(0.975, gain.limits.freedom) * gain.standard_error == pytest.approx(half)
    as_good = sum(macro_f1(labels, other) >= macro_f1(labels, selected) for other in predictions)
    assert (gain.p_rank, gain.p_rank_floor) == (as_good / 5, 1 / 5)
    shift = (gain.detectable - gain.limits.corrections[0]) / gain.standard_error
    power = stats.nct.sf(half / gain.standard_error, gain.limits.freedom, shift)
    assert power == pytest.approx(0.8, abs=0.01)


def test_probes_that_agree_everywhere_are_not_certainly_equal():
    labels = 2 * (np.arange(24) % 3)
    found = compared(HeldOut(labels, np.arange(24) // 3), labels, np.array([labels] * 3), "sampled")
    assert (found.gain.p_swap, found.gain.p_rank, found.cross_check.p_two_sided) == (1, 1, None)
    assert judge_family([found], 0.02)[0].verdict == "inconclusive"
    assert found.gain.detectable > 0.1
    assert found.score.macro_f1_interval[0] < 0.9
    # Eight clusters all alike: Clopper and Pearson's bound on the share of those that aren't.
    unseen = stats.binomtest(0, 8).proportion_ci().high
    assert found.cross_check.interval == pytest.approx((-unseen, unseen))
    by_class = [c for row in found.bootstrap.classes for c in (row.precision, row.recall, row.f1)]
    for change in [found.bootstrap.macro_f1, found.bootstrap.accuracy, *by_class]:
        assert width(change.interval) > width(change.percentile_interval) > 0.1


def test_an_exact_fit_has_a_width_when_its_range_is_given():
    _, interval, p = clustered_fit(np.ones(20), np.ones((20, 1)), np.arange(20) // 2, (0, 1))
    assert (*interval, p) == pytest.approx((stats.binomtest(10, 10).proportion_ci().low, 1, None))


@settings(max_examples=40, deadline=None)
@given(st.integers(0, 999), st.integers(2, 12), st.integers(2, 4), st.integers(0, 3))
def test_every_interval_is_finite_possible_and_holds_its_estimate(seed, items, roots, sentences):
    labels, clusters, predictions = sample(seed, items, roots, probes=3)
    names = np.random.default_rng(seed).choice(["", *"xyz"[:sentences]], items).tolist()
    found = compared(HeldOut(labels, clusters, names), predictions[0], predictions[1:], "sampled")
    for estimate, (low, high) in [
        (found.gain.delta, found.gain.interval),
        (found.score.macro_f1, found.score.macro_f1_interval),
        (found.bootstrap.accuracy.delta, found.bootstrap.accuracy.interval),
        (found.cross_check.accuracy_delta, found.cross_check.interval),
    ]:
        assert -1 <= low <= estimate <= high <= 1
        assert low < high
    assert 0 < found.gain.detectable <= 1
    assert why_inconclusive(found.gain, 0.02).endswith(".")


def test_swapping_two_probes_mirrors_their_interval():
    labels, clusters, (first, second) = sample(5, items=90, clusters=20, probes=2)
    test = HeldOut(labels, clusters, [str(i // 9) for i in range(90)])
    low, high = gain_of(test, first, second[None]).interval
    assert gain_of(test, second, first[None]).interval == pytest.approx((-high, -low))


def test_a_class_that_every_probe_misses_widens_the_interval_and_is_named():
    labels = np.array([0, 2] * 150 + [4] * 3)
    answers = np.where(labels == 4, 0, labels)
    gain = gain_of(HeldOut(labels, np.arange(303) // 2), answers, answers[None])
    one_more = macro_f1(labels, np.r_[answers[:-1], 4]) - macro_f1(labels, answers)
    [thin] = gain.limits.thin_classes
    assert (thin.label, thin.items, thin.step) == ("c", 3, pytest.approx(one_more, abs=0.002))
    assert gain.interval[1] > one_more
    assert "The class c has only 3 test items" in why_inconclusive(gain, 0.02)


@pytest.fixture(scope="module")
def by_sentence():
    """Each probe fails on whole sentences: ours on 3 of 20, and the control on 6 others."""
    rng, sentence = np.random.default_rng(0), np.arange(400) // 20
    labels, roots = 2 * rng.integers(3, size=400), rng.permutation(400) // 3
    wrong = np.array([sentence < 3, sentence >= 14])
    return labels, roots, sentence, np.where(wrong, (labels + 2) % 6, labels)


def test_luck_by_the_sentence_is_no_gain(by_sentence):
    labels, roots, sentence, (selected, control) = by_sentence
    blind = compared(HeldOut(labels, roots), selected, control[None])
    found = compared(HeldOut(labels, roots, list(map(str, sentence))), selected, control[None])
    assert [judge_family([c], 0.02)[0].verdict for c in (blind, found)] == [
        "supported",
        "inconclusive",
    ]
    assert found.gain.p_swap == pytest.approx(stats.binom.sf(5, 9, 0.5), abs=0.1)
    assert width(found.score.macro_f1_interval) > 2 * width(blind.score.macro_f1_interval)
    for low, _ in [
        found.bootstrap.accuracy.interval,
        found.bootstrap.accuracy.percentile_interval,
        found.cross_check.interval,
    ]:
        assert low < -0.1
    assert "only 20 sentences" in why_inconclusive(found.gain, 0.02)


@pytest.mark.parametrize("columns", [1, 4])
def test_a_clustered_fit_equals_statsmodels_whole_regression(columns):
    rng = np.random.default_rng(0)
    groups, design = rng.integers(15, size=90), rng.normal(size=(90, columns))
    values = design[:, 0] / 4 + rng.normal(size=15)[groups] + rng.normal(size=90)
    theirs = OLS(values, design).fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)
    estimate, interval, p = clustered_fit(values, design, groups)
    expected = theirs.params[0], *theirs.conf_int()[0], theirs.pvalues[0]
    assert (estimate, *interval, p) == pytest.approx(expected, rel=1e-10)


def test_the_two_way_variance_is_cameron_gelbach_and_millers():
    rng = np.random.default_rng(0)
    roots, sentence = rng.integers(60, size=(2, 900))
    labels = 2 * rng.integers(3, size=900)
    right = rng.normal(size=(2, 60))[:, roots] + rng.normal(size=(2, 60))[:, sentence] > -1
    selected, control = np.where(right, labels, (labels + 2) % 6)
    test = HeldOut(labels, roots, list(map(str, sentence)))
    theirs = OLS(right[0] - 1.0 * right[1], np.ones(900)).fit(
        cov_type="cluster", cov_kwds={"groups": np.c_[roots, sentence]}
    )
    lead = Lead(test, selected, control[None], "fixed")
    assert lead.spread.jackknife[1] ** 0.5 == pytest.approx(theirs.bse[0], rel=0.02)
    found, half = compared(test, selected, control[None]), stats.t.ppf(0.975, 59) * theirs.bse[0]
    assert width(found.cross_check.interval) == pytest.approx(2 * half)
    assert width(found.bootstrap.accuracy.percentile_interval) == pytest.approx(2 * half, rel=0.12)
    # The swaps move one kind of unit, yet their p follows the two-way standard error.
    gain = gain_of(test, selected, control[None], draws=9_999)
    assert gain.p_swap == pytest.approx(stats.norm.sf(gain.delta / gain.standard_error), abs=0.02)


@pytest.mark.parametrize("sentences", [[""] * 30, list(map(str, range(30)))])
def test_sentences_that_link_no_clusters_change_nothing(sentences):
    labels, clusters, predictions = sample(2)
    plain, named = (
        compared(HeldOut(labels, clusters, names), predictions[0], predictions[1:])
        for names in (None, sentences)
    )
    assert plain == named


def test_guessing_by_the_sentence_does_not_beat_chance():
    rng, sentence, rows = np.random.default_rng(0), np.arange(200) // 10, np.arange(200)
    p_values = []
    for _ in range(100):
        labels, guesses = rng.integers(2, size=(2, 20))[:, sentence]
        roots = rng.permutation(200) // 2
        tests = (HeldOut(labels, roots), HeldOut(labels, roots, list(map(str, sentence))))
        p_values.append([chance_test(t, guesses[None], rows, 99, rng)[1][0] for t in tests])
    blind, ours = (np.array(p_values) <= 0.05).sum(axis=0)
    assert blind >= 20
    assert ours <= 8
    assert chance_test(tests[1], labels[None], rows, 999, rng)[1][0] == 0.001


def test_holm_equals_statsmodels():
    p_values = [0.04, 0.001, 0.7, 0.011, 0.01, 0.04, 0.6]
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def finding(delta, error, p_swap):
    half = stats.t.ppf(0.975, 999) * error
    limits = Limits(2_000, 1_000, None, 999, (0, 0), 0, 0, [])
    return Finding(Gain(delta, error, (delta - half, delta + half), p_swap, 1, 1, 1, limits))


@pytest.mark.parametrize(
    ("delta", "error", "p_swap", "expected"),
    [
        (0.01, 0.005, 0.025, "supported"),
        (0.01, 0.005, 0.026, "not-supported"),
        (0.009, 0.005, 0.001, "not-supported"),
        (0.01, 0.0052, 0.001, "inconclusive"),
        (0.05, 0.02, 0.03, "inconclusive"),
    ],
)
def test_the_verdict_needs_both_the_test_and_the_interval(delta, error, p_swap, expected):
    assert judge_family([finding(delta, error, p_swap)], 0.02)[0].verdict == expected


@pytest.mark.parametrize(
    ("delta", "alone", "phrase"),
    [(0.021, "supported", "would show a gain"), (-0.001, "not-supported", "would rule out")],
)
def test_a_narrow_verdict_of_either_kind_is_lost_in_a_family(delta, alone, phrase):
    narrow, vague = finding(delta, 0.01, 0.001), finding(0.01, 0.05, 0.4)
    assert judge_family([narrow], 0.02)[0].verdict == alone
    in_family = judge_family([narrow, vague], 0.02)[0]
    assert (in_family.verdict, in_family.p_holm > 0.025) == ("inconclusive", True)
    assert phrase in why_inconclusive(narrow.gain, 0.02)


def test_the_size_that_would_settle_it_is_the_textbook_one():
    # (2.8 standard errors ÷ the 2 points to the margin)² is 7.84 times the data.
    advice = why_inconclusive(finding(0, 0.02, 0.5).gain, 0.02)
    assert "about 16,000 test items from 7,900 groups" in advice
    assert why_inconclusive(replace(finding(0, 0.02, 0.5).gain, limits=None), 0.02)
