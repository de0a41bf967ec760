"""By default an audit fits as many controls as its answer needs, and the rank stays a valid p."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from tests import synthetic
from tests.forging import assert_caught, outcome, undrawn
from wazn.audit import reproduce
from wazn.audit.run import run_audit
from wazn.audit.selection.controls import ControlRule
from wazn.audit.settings import Settings

QUICK = Settings(k=4, probe="ridge", alpha=10, c=0.1, draws=99)


def scores_of(layers, k, spread=0.0):
    """Each set's score is its place in a shuffled order."""
    sets = list(combinations(range(layers), k))
    score = dict(zip(sets, np.random.default_rng(0).permutation(len(sets)), strict=True))
    score |= {(layer,): spread * (-1) ** layer for layer in range(layers)}
    return sorted(sets, key=score.get), lambda some: np.array([score[one] for one in some])


def test_a_set_picked_at_random_gets_a_small_rank_no_more_often_than_it_should():
    (sets, scores), p, counts = scores_of(12, 4), [], set()
    for seed in range(40):
        rule = ControlRule(Settings(seed=seed).selection, 12, size=1_000, test_items=200)
        for selected in sets[seed % 3 :: 3]:
            controls = rule.choose(selected, scores)
            as_good, sampled = (scores(controls) >= scores([selected])).sum(), len(controls) < 495
            p.append((as_good + sampled) / (len(controls) + sampled))
            counts.add(len(controls))
    assert counts == {39, 99, 199, 495}
    for level in (0.01, 0.05, 0.1, 0.25, 0.5):
        assert 0.75 * level < np.mean(np.array(p) <= level) < 1.05 * level


@pytest.mark.parametrize(
    ("place", "size", "spread", "count"),
    [
        (0, 3_000, 0, 39),
        (-1, 3_000, 0, 1_999),
        (-1, 30_000, 0, 199),
        (-1, 10**6, 0, 39),
        (0, 3_000, 0.04, 99),
        (0, 30_000, 0.4, 199),
    ],
)
def test_the_rank_and_the_layers_spread_ask_for_controls_and_the_cost_limits_them(
    place, size, spread, count
):
    sets, scores = scores_of(20, 4, spread)
    assert (
        len(ControlRule(Settings().selection, 20, size, 5_000).choose(sets[place], scores)) == count
    )
    assert (
        len(
            ControlRule(Settings(controls=7).selection, 20, size, 5_000).choose(sets[place], scores)
        )
        == 7
    )
    assert (
        len(
            ControlRule(Settings(controls="all").selection, 20, size, 5_000).choose(sets[0], scores)
        )
        == 4_845
    )


def test_a_small_test_set_asks_for_fewer_since_its_own_error_is_the_larger():
    counts = [
        ControlRule(Settings().selection, 30, 3_000, n).stages(4, 0.1)[0]
        for n in (200, 1_000, 10**4)
    ]
    assert counts == [39, 199, 499]


@pytest.fixture(scope="module")
def alike_layers(tmp_path_factory):
    rows = synthetic.words(120)
    states = synthetic.states(rows, [2]) + synthetic.states(rows, [0] * 14, seed=1) / 20
    return synthetic.bundle(tmp_path_factory.mktemp("alike") / "x.h5", rows, states)


def test_the_default_gives_what_its_count_gives_and_another_count_is_caught(
    alike_layers, tmp_path, monkeypatch
):
    monkeypatch.setattr(reproduce, "check_files", lambda *_: None)
    honest = run_audit(alike_layers, settings=QUICK)
    count = honest.comparisons[0].controls.count
    assert count < 500
    assert not outcome(undrawn(honest, tmp_path / "honest")).differences
    for other in (count, count - 1, count + 1):
        fixed = run_audit(alike_layers, settings=replace(QUICK, controls=other))
        fixed.settings["controls"] = "auto"
        if other == count:
            assert fixed.comparisons == honest.comparisons
            continue
        forged = undrawn(fixed, tmp_path / str(other))
        assert_caught(outcome(forged), "controls for K = 4 are not those|lack layers")
        assert_caught(outcome(forged, alike_layers), "contests|controls")
