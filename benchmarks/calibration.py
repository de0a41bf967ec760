"""Do our verdicts keep their error rates? A grid of simulated studies, judged by the product.

Run as `python -m benchmarks.calibration [TEST_SETS [SEED]]`.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import header, row
from benchmarks.simulation import Design, Study, draw_study, lead_for, true_macro_f1
from wazn.audit.inference.comparison import judge_family
from wazn.audit.inference.leads import Lead
from wazn.audit.inference.permutation import chance_test
from wazn.audit.inference.resampling import bootstrap_weights
from wazn.audit.inference.scoring import MACRO_F1, HeldOut
from wazn.audit.inference.summaries import score
from wazn.audit.settings import Settings
from wazn.packages.report.findings import ALPHA, Gain

TEST_SETS, SEED = 10_000, 20270102
MARGIN, SWAPS = Settings().margin, 399
LARGE_GAIN = 0.08

PILOT = Design()
FEW = Design(
    sizes=tuple(size**-1.5 for size in range(1, 41)),
    repeats=0.2,
    shares=(1, 1, 1),
    recalls=(0.9, 0.85, 0.9),
)
RARE = Design(roots=157, shares=(60, 39, 1), recalls=(0.9, 0.85, 0.3))
CEILING = Design(roots=150, shares=(1, 1, 1), recalls=(0.97,) * 3)
SENTENCES = Design(
    roots=100,
    sizes=(1,) * 5,
    repeats=0.2,
    shares=(2, 1, 1),
    recalls=(0.85, 0.75, 0.8),
    sentences=30,
    root_effect=0.3,
    sentence_effect=0.4,
)


def paired(design: Design) -> Design:
    """Against one fixed control, as when the layers and the text meet the text alone."""
    return replace(design, controls=1, kind="fixed")


GRID = {
    "The pilot's shape": PILOT,
    "The same, one control": paired(PILOT),
    "The same, 5 sampled controls that differ": replace(
        PILOT, controls=5, kind="sampled", control_spread=0.2
    ),
    "500 roots, 2 sampled controls that differ": replace(
        PILOT, roots=500, controls=2, kind="sampled", control_spread=0.2
    ),
    **{
        f"{roots} roots{title}": change(replace(FEW, roots=roots))
        for roots in (5, 10, 20, 50)
        for title, change in [("", replace), (", one control", paired)]
    },
    "20 roots of 40 words, wrong by the root, one control": paired(
        replace(FEW, roots=20, sizes=(0,) * 39 + (1,), root_effect=0.8, likeness=0.95)
    ),
    "A class of 1%": RARE,
    "The same, all the gain in it, one control": paired(replace(RARE, gaining=(2,))),
    "16 classes, down to 1%": Design(
        roots=400,
        shares=tuple(rank**-1.3 for rank in range(1, 17)),
        recalls=tuple(np.linspace(0.9, 0.5, 16)),
        controls=5,
    ),
    "97% accuracy, 150 roots": CEILING,
    "97% accuracy, 150 roots, one control": paired(CEILING),
    "97% accuracy, 500 roots, one control": paired(replace(CEILING, roots=500)),
    "100 roots across 30 sentences": replace(SENTENCES, controls=10),
    "100 roots across 10 sentences, one control": paired(replace(SENTENCES, sentences=10)),
    "3 bundles, controls nearly alike": replace(
        PILOT, bundles=3, controls=10, control_likeness=0.95
    ),
    "The quick start's shape": Design(
        1_000, (50, 22, 14, 8, 6), 0, (1, 1, 1), (0.8,) * 3, controls=5
    ),
}
IN_PARTS = ("The pilot's shape", "100 roots across 30 sentences")


@dataclass(frozen=True)
class Verdict:
    gain: Gain
    p_holm: float = 1.0
    verdict: str = ""
    nearby: tuple[()] = ()
    """Simulated predictions have no penalty."""


def judge(design: Design, study: Study, rng: np.random.Generator) -> list[Verdict]:
    """The product's verdicts. Swaps are drawn only where they can change one."""
    leads = [Lead(study.test, *contest, design.kind) for contest in study.contests]
    gains = [lead.gain((), 0, rng) for lead in leads]
    if any(gain.interval[0] > 0 for gain in gains):
        gains = [lead.gain((), SWAPS, rng) for lead in leads]
    return judge_family([Verdict(gain) for gain in gains], MARGIN)


def rates(design: Design, delta: float, test_sets: int, seed: list[int]) -> dict[str, float]:
    """How often any bundle gets each verdict, and how the first bundle's interval does."""
    rng, lead, outcomes = np.random.default_rng(seed), lead_for(design, delta), []
    for _ in range(test_sets):
        family = judge(design, draw_study(design, lead, rng), rng)
        gain, verdicts = family[0].gain, {judged.verdict for judged in family}
        covered = gain.interval[0] <= delta <= gain.interval[1]
        outcomes.append(
            ("supported" in verdicts, "not-supported" in verdicts, covered, gain.detectable)
        )
    names = ("supported", "ruled out", "covered", "detectable")
    return dict(zip(names, np.mean(outcomes, axis=0).tolist(), strict=True))


def grid_row(title: str, test_sets: int, seed: int) -> list[str]:
    design, stream = GRID[title], [seed, list(GRID).index(title)]
    none = rates(design, 0, test_sets, [*stream, 0])
    at_margin = rates(design, MARGIN, test_sets, [*stream, 1])
    room = not design.gaining and true_macro_f1(design, 0) + LARGE_GAIN < 0.99
    large = rates(design, LARGE_GAIN, test_sets // 20, [*stream, 2]) if room else None
    return [
        title,
        f"{none['supported']:.2%}",
        f"{at_margin['ruled out']:.2%}",
        f"{(none['covered'] + at_margin['covered']) / 2:.1%}",
        f"{100 * none['detectable']:.1f}",
        f"{large['supported']:.0%}" if large else "",
    ]


def parts_row(title: str, test_sets: int, seed: int) -> list[str]:
    """With no effect: our tests one by one, and two rules that papers use."""
    design, rng = GRID[title], np.random.default_rng([seed, list(GRID).index(title), 3])
    lead, outcomes = lead_for(design, 0), []
    for _ in range(test_sets):
        study = draw_study(design, lead, rng)
        test, [(selected, controls)] = study.test, study.contests
        low, high = score(test, selected).macro_f1_interval
        outcomes.append(
            (
                Lead(test, selected, controls, design.kind).gain((), 199, rng).p_swap <= ALPHA,
                guessing_beats_chance(study, rng),
                low <= true_macro_f1(design, lead) <= high,
                row_bootstrap_is_above_zero(study, rng),
                meets_five_control_rule(study),
            )
        )
    return [title, *(f"{rate:.1%}" for rate in np.mean(outcomes, axis=0))]


def guessing_beats_chance(study: Study, rng: np.random.Generator) -> bool:
    """At 5%, for unrelated labels and guesses that both mostly go by sentence, or else by root."""
    test, rows = study.test, study.rows
    unit = (test.crossing.by_sentence if test.crossing else test).cluster
    labels, guesses = (
        np.where(
            (rng.random(len(rows)) < 0.7)[rows],
            rng.integers(3, size=len(rows))[unit],
            rng.integers(3, size=len(rows))[rows],
        )
        for _ in range(2)
    )
    relabelled = HeldOut(labels, test.cluster, unit.astype(str).tolist())
    return bool(chance_test(relabelled, guesses[None], rows, 199, rng)[1][0] <= 0.05)


def row_bootstrap_is_above_zero(study: Study, rng: np.random.Generator) -> bool:
    """The percentile interval that takes every item as independent."""
    (selected, controls), items = study.contests[0], len(study.rows)
    by_row = HeldOut(study.test.labels, np.arange(items))
    weights = bootstrap_weights(items, 199, rng)
    gains = by_row.reweighted(selected[None], weights) - by_row.reweighted(controls, weights)
    return bool(np.quantile(gains[:, MACRO_F1], ALPHA, method="weibull") > 0)


def meets_five_control_rule(study: Study) -> bool:
    """Above the mean of five controls, and better than three of them."""
    selected, controls = study.contests[0]
    ours, *five = study.test.metrics(np.vstack([selected, controls[-5:]]))[:, MACRO_F1]
    return bool(ours > np.mean(five) and (ours > np.array(five)).sum() >= 3)


def main(test_sets: int = TEST_SETS, seed: int = SEED) -> None:
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        rows = [pool.submit(grid_row, title, test_sets, seed) for title in GRID]
        parts = [pool.submit(parts_row, title, test_sets // 4, seed) for title in IN_PARTS]
        header(
            "Test set", "False `supported`", 'False "ruled out"', "Coverage", "`detectable`",
            f"Power at {100 * LARGE_GAIN:g} points",
        )  # fmt: skip
        for future in rows:
            row(*future.result())
        header(
            "With no effect", "Swap test at 2.5%", "Chance test at 5%", "A score's coverage",
            "Row bootstrap above 0", "Above the mean of five, beating three",
        )  # fmt: skip
        for future in parts:
            row(*future.result())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
