"""Do contrasts, bands, peak sets and drops keep their error rates, on the calibration grid?

Run as `python -m benchmarks.contrasts [TEST_SETS [SEED]]`.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import combinations, compress

import numpy as np
from scipy import special
from threadpoolctl import threadpool_limits

from benchmarks.calibration import GRID, LARGE_GAIN, MARGIN, SEED, SWAPS, TEST_SETS
from benchmarks.harness import header, row
from benchmarks.simulation import Design, Study, draw_study, lead_for, true_macro_f1
from wazn.audit.inference.bands import best_set, simultaneous_band
from wazn.audit.inference.contrasts import difference, judge_contrasts
from wazn.audit.inference.estimates import Estimates
from wazn.audit.inference.mixes import less, weighted_scores, weights_for_one_mix
from wazn.audit.inference.scoring import ACCURACY, HeldOut
from wazn.packages.arrays import Floats, Ints
from wazn.packages.report.findings.contrast import Contrast
from wazn.packages.runtime.environment import usable_processors

LAYERS = 12
CELLS = {
    "The pilot's shape": "The pilot's shape",
    "5 roots": "5 roots",
    "50 roots": "50 roots",
    "20 roots of 40 words, wrong by the root": (
        "20 roots of 40 words, wrong by the root, one control"
    ),
    "A class of 1%, with all the difference": "The same, all the gain in it, one control",
    "16 classes, down to 1%": "16 classes, down to 1%",
    "97% accuracy, 500 roots": "97% accuracy, 500 roots, one control",
    "100 roots across 30 sentences": "100 roots across 30 sentences",
    "The quick start's shape": "The quick start's shape",
}
"""Each row's title here, and in the grid."""
PAIRS = [
    *((title, "macro-F1", 2) for title in CELLS),
    ("The pilot's shape", "macro-F1", 3),
    ("20 roots of 40 words, wrong by the root", "right or wrong", 2),
    ("97% accuracy, 500 roots", "right or wrong", 2),
    ("The pilot's shape", "accuracy", 2),
]
"""A cell, its metric, and the number of conditions that form a family."""


def design_of(title: str, probes: int) -> Design:
    """The first probe may lead, and the others are equally good."""
    return replace(GRID[CELLS[title]], controls=probes - 1, kind="fixed")


def lead_in(metric: str, design: Design, delta: float) -> Floats:
    """As `lead_for`, in this metric."""
    if metric == "macro-F1":
        return lead_for(design, delta)
    return special.ndtri(np.add(design.recalls, delta)) - special.ndtri(design.recalls)


def verdicts(test: HeldOut, answers: Ints, rng: np.random.Generator) -> list[str]:
    """The product's verdicts on all pairs. Swaps are drawn only where they can change one."""
    family = []
    for a, b in combinations(answers, 2):
        gain = difference(test, a, b, (), 0, rng)
        if gain.interval[0] > 0 or gain.interval[1] < 0:
            gain = difference(test, a, b, (), SWAPS, rng)
        family.append(Contrast("a", "b", "", "", gain))
    return [contrast.verdict for contrast in judge_contrasts(family, MARGIN)]


def pair_rates(
    title: str, metric: str, conditions: int, delta: float, test_sets: int, seed: list[int]
) -> dict[str, float]:
    """How often any pair with the first condition, which leads by `delta`, gets each verdict.

    With no lead, every pair counts.
    """
    design, rng = design_of(title, conditions), np.random.default_rng(seed)
    lead, names, outcomes = lead_in(metric, design, delta), ("better", "worse", "equivalent"), []
    for _ in range(test_sets):
        study = draw_study(design, lead, rng)
        test, answers = study.test, np.vstack(study.contests[0])
        if metric == "right or wrong":
            right = (answers == test.labels).astype(int)
            test, answers = HeldOut(0 * test.labels + 1, test.cluster, metric=ACCURACY), right
        elif metric == "accuracy":
            test = HeldOut(test.labels, test.cluster, metric=ACCURACY)
        found = verdicts(test, answers, rng)[: conditions - 1 if delta else None]
        outcomes.append([name in found for name in names])
    return dict(zip(names, np.mean(outcomes, axis=0).tolist(), strict=True))


def curve_rates(title: str, delta: float, test_sets: int, seed: list[int]) -> dict[str, float]:
    """For a curve whose first layer leads by `delta`, and for a transfer to a harder test set.

    A flat curve is the hardest for the peak set, which must then hold every layer.
    """
    design, rng = design_of(title, LAYERS), np.random.default_rng(seed)
    lead, outcomes = lead_for(design, delta), []
    truths = np.array([true_macro_f1(design, lead), *[true_macro_f1(design, 0)] * (LAYERS - 1)])
    best, harder = {0} if delta else set(range(LAYERS)), lead - 0.4
    drop, other = truths[0] - true_macro_f1(design, harder), design_of(title, 2)
    for _ in range(test_sets):
        study, away = draw_study(design, lead, rng), draw_study(other, harder, rng)
        curve = Estimates.of_probes(study.test, np.vstack(study.contests[0]))
        band, peak = simultaneous_band(curve, rng, SWAPS), set(best_set(curve, rng, SWAPS))
        low, high = drop_interval(study, away)
        covered = ((band[:, 0] <= truths) & (truths <= band[:, 1])).all()
        outcomes.append((covered, best <= peak, best == peak, drop < low, drop > high))
    names = ("band", "peak", "peak alone", "drop too high", "drop too low")
    return dict(zip(names, np.mean(outcomes, axis=0).tolist(), strict=True))


def drop_interval(home: Study, away: Study) -> list[float]:
    """Of the first probe's drop from one test set to another, which shares no cluster with it."""
    tests = home.test, away.test
    is_home = np.repeat([True, False], [len(test.labels) for test in tests])

    def joined(ways: list[HeldOut]) -> np.ndarray:
        return np.concatenate([ways[0].cluster, ways[1].cluster + ways[0].clusters])

    sentences = joined([test.ways[:2][-1] for test in tests]).astype(str).tolist()
    labels = np.concatenate([test.labels for test in tests])
    shared = np.isin(labels, np.intersect1d(*(test.classes for test in tests)))
    answers = np.concatenate([study.contests[0][0] for study in (home, away)])[None, shared]
    both = HeldOut(labels[shared], joined(tests)[shared], list(compress(sentences, shared)))
    weights = weights_for_one_mix(both, [is_home[shared], ~is_home[shared]])
    return less(*(weighted_scores(both, answers, w) for w in weights)).intervals()[0].tolist()


def has_room(title: str) -> bool:
    """Whether a large lead is possible."""
    design = design_of(title, 2)
    return not design.gaining and true_macro_f1(design, 0) + LARGE_GAIN < 0.99


def pair_row(index: int, test_sets: int, seed: int) -> list[str]:
    title, metric, conditions = cell = PAIRS[index]
    none = pair_rates(*cell, 0, test_sets, [seed, index, 4])
    at_margin = pair_rates(*cell, MARGIN, test_sets, [seed, index, 5])
    large = has_room(title) and pair_rates(*cell, LARGE_GAIN, test_sets // 40, [seed, index, 6])
    return [
        title
        + f", {metric}" * (metric != "macro-F1")
        + f", {conditions} conditions" * (conditions > 2),
        *(f"{rate:.2%}" for rate in (none["better"], none["worse"], at_margin["equivalent"])),
        f"{none['equivalent']:.0%}",
        f"{large['better']:.0%}" if large else "",
    ]


def curve_row(index: int, test_sets: int, seed: int) -> list[str]:
    title = list(CELLS)[index]
    flat = curve_rates(title, 0, test_sets, [seed, index, 7])
    large = has_room(title) and curve_rates(title, LARGE_GAIN, test_sets // 40, [seed, index, 8])
    return [
        title,
        *(f"{flat[name]:.1%}" for name in ("band", "peak")),
        f"{large['peak alone']:.0%}" if large else "",
        *(f"{flat[name]:.2%}" for name in ("drop too high", "drop too low")),
    ]


def main(test_sets: int = TEST_SETS, seed: int = SEED) -> None:
    with ProcessPoolExecutor(usable_processors(), None, threadpool_limits, (1,)) as pool:
        curves = [pool.submit(curve_row, index, test_sets, seed) for index in range(len(CELLS))]
        pairs = [pool.submit(pair_row, index, test_sets, seed) for index in range(len(PAIRS))]
        lead = f"{100 * LARGE_GAIN:g} points"
        header(
            "Test set", "The band covers", "The peak set covers", f"A lead of {lead} stands alone",
            "Drop too high", "Drop too low",
        )  # fmt: skip
        for future in curves:
            row(*future.result())
        header(
            "Test set", "False `better`", "False `worse`", "False `equivalent`",
            "`equivalent` when equal", f"`better` at {lead}",
        )  # fmt: skip
        for future in pairs:
            row(*future.result())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
