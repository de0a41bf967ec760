"""Does the rule for the number of controls keep the rank's p and the verdicts' error rates?

Each simulated test set has a model of 30 layers, whose sets of four are drawn as the rule asks for
them. Run as `python -m benchmarks.controls [TEST_SETS [SEED]]`.
"""

import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.calibration import MARGIN, PILOT, SEED, SENTENCES, TEST_SETS, Verdict, judge
from benchmarks.harness import header, row
from benchmarks.simulation import Design, Study, draw_study, lead_for
from wazn.audit.inference.scoring import MACRO_F1
from wazn.audit.selection.controls import ControlRule
from wazn.audit.settings import Settings
from wazn.packages.arrays import Floats
from wazn.packages.report.findings import LayerSet
from wazn.packages.runtime.environment import usable_processors

LAYERS, LEVELS = 30, (0.01, 0.05, 0.25)
SELECTED = (-4, -3, -2, -1)
"""A name that no control has. Which layers a set names plays no part in the simulation."""
GRID = {
    "The pilot's shape, sets alike": (PILOT, 3_000),
    "The same, sets that differ": (replace(PILOT, control_spread=0.1), 3_000),
    "100 roots across 30 sentences, at most 199": (replace(SENTENCES, control_spread=0.05), 30_000),
}
"""A design, and the size that limits its controls."""


class Model:
    """One test set, on which each set of layers gets its predictions when it is first asked for."""

    def __init__(self, design: Design, lead: Floats, seed: list[int]) -> None:
        self._design = replace(design, controls=LAYERS + 42, kind="sampled")
        self._lead, self._seed, self._numbers = lead, seed, {SELECTED: 0}
        self._draw(1)

    def _draw(self, blocks: int) -> None:
        """From the same seed, more blocks leave the test set and the first blocks as they were."""
        design = replace(self._design, bundles=blocks)
        self._study = draw_study(design, self._lead, np.random.default_rng(self._seed))
        contests = self._study.contests
        self._answers = np.vstack([contests[0][0], *(controls for _, controls in contests)])
        self._scores = self._study.test.metrics(self._answers)[:, MACRO_F1]

    def _rows(self, sets: Sequence[LayerSet]) -> list[int]:
        rows = [self._numbers.setdefault(layers, len(self._numbers)) for layers in sets]
        if len(self._numbers) > len(self._answers):
            self._draw(len(self._numbers) // self._design.controls + 1)
        return rows

    def scores(self, sets: Sequence[LayerSet]) -> Floats:
        rows = self._rows(sets)
        return self._scores[rows]

    def audit(self, selected: LayerSet, size: int, rng: np.random.Generator) -> tuple[Verdict, int]:
        """The product's verdict, and how many controls it took."""
        rule = ControlRule(Settings().selection, LAYERS, size, len(self._study.rows))
        controls = rule.choose(selected, self.scores)
        answers = self._answers[self._rows([selected, *controls])]
        study = Study(self._study.test, self._study.rows, [(answers[0], answers[1:])])
        return judge(self._design, study, rng)[0], len(controls)


def grid_row(title: str, test_sets: int, seed: int) -> list[str]:
    (design, size), stream = GRID[title], [seed, list(GRID).index(title)]
    rng, outcomes = np.random.default_rng(stream), []
    leads = [lead_for(replace(design, kind="sampled"), delta) for delta in (0, MARGIN)]
    for number in range(test_sets):
        no_gain, at_margin = (Model(design, lead, [*stream, number]) for lead in leads)
        picked, count = no_gain.audit((-5, -3, -2, -1), size, rng)  # one more set like the controls
        average, marginal = (m.audit(SELECTED, size, rng)[0] for m in (no_gain, at_margin))
        errors = average.verdict == "supported", marginal.verdict == "not-supported"
        outcomes.append([count, *np.less_equal(picked.gain.p_rank, LEVELS), *errors])
    mean_count, *rates = np.mean(outcomes, axis=0)
    return [title, f"{mean_count:.0f}", *(f"{rate:.2%}" for rate in rates)]


def main(test_sets: int = TEST_SETS, seed: int = SEED) -> None:
    with ProcessPoolExecutor(usable_processors(), None, threadpool_limits, (1,)) as pool:
        rows = [pool.submit(grid_row, title, test_sets, seed) for title in GRID]
        ranks = (f"`p_rank` ≤ {level}" for level in LEVELS)
        header("Test set", "Mean controls", *ranks, "False `supported`", 'False "ruled out"')
        for future in rows:
            row(*future.result())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
