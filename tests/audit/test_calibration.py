"""A quick run of the grid whose full results are in docs/reference/statistics.md."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import f1_score

from benchmarks.calibration import GRID, MARGIN, rates
from benchmarks.simulation import draw_study, lead_for


@pytest.mark.parametrize(
    "title", ["The pilot's shape", "100 roots across 30 sentences", "16 classes, down to 1%"]
)
def test_a_huge_test_set_shows_the_gain_that_was_planted(title):
    design = replace(GRID[title], roots=40_000, controls=2, sentences=GRID[title].sentences * 400)
    study = draw_study(design, lead_for(design, 0.05), np.random.default_rng(0))
    [(selected, controls)] = study.contests
    ours, *theirs = (f1_score(study.test.labels, p, average="macro") for p in (selected, *controls))
    assert ours - np.mean(theirs) == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize(
    "title",
    [
        "5 roots, one control",
        "20 roots of 40 words, wrong by the root, one control",
        "The same, all the gain in it, one control",
    ],
)
def test_a_true_gain_is_seldom_ruled_out(title):
    assert rates(GRID[title], MARGIN, 200, [0])["ruled out"] <= 0.025


@pytest.mark.parametrize("title", ["97% accuracy, 150 roots", "100 roots across 30 sentences"])
def test_no_gain_is_seldom_supported(title):
    assert rates(GRID[title], 0, 200, [0])["supported"] <= 0.025


def test_a_large_test_set_finds_a_gain_of_three_points_and_rules_one_out():
    design = GRID["The quick start's shape"]
    none, real = (rates(design, delta, 40, [0]) for delta in (0, 0.03))
    assert none["detectable"] < 0.03
    assert none["ruled out"] > 0.6
    assert real["supported"] > 0.85
