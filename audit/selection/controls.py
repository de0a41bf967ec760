"""The sets of layers that the selected one is compared with. See docs/reference/statistics.md."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np

from wazn.audit.inference.resampling import TIE
from wazn.audit.settings import MAX_CONTROLS, SelectionSettings
from wazn.packages.arrays import Floats
from wazn.packages.errors import InputError
from wazn.packages.report.findings import LayerSet

STAGES = (39, 99, 199, 499, 999, 1_999)
AS_GOOD = 10
"""Once so many controls match the selected set, its rank is plainly nothing special."""
PRECISION = 0.005
"""However large the test set, the controls' mean macro-F1 needn't be known better than this."""
BUDGET = 6_000_000
"""For controls × training items × classes."""


def control_count(layers: int, k: int, most: int | str) -> int:
    """All K-subsets where they number at most `most` + 1, the selected being one; else `most`."""
    total = math.comb(layers, k)
    count = total if isinstance(most, str) or total <= most + 1 else most
    if count > MAX_CONTROLS:
        raise InputError(
            f"{layers} layers form {total:,} sets of {k}, and the limit is {MAX_CONTROLS:,} "
            "controls. Give --controls a number."
        )
    return count


def draw_controls(
    layers: Sequence[int], k: int, most: int | str, rng: np.random.Generator
) -> list[LayerSet]:
    """All K-subsets of `layers`, or distinct ones drawn uniformly from all of them.

    From the same state of `rng`, a larger draw contains a smaller one.
    """
    count = control_count(len(layers), k, most)
    if count == math.comb(len(layers), k):
        return list(combinations(layers, k))
    drawn: set[LayerSet] = set()
    while len(drawn) < count:
        drawn.add(tuple(sorted(rng.choice(layers, k, replace=False).tolist())))
    return sorted(drawn)


@dataclass(frozen=True)
class ControlRule:
    """Besag and Clifford's sequential test, in stages ("Sequential Monte Carlo p-values", 1991).

    The rank p-value stays valid because only two things decide the number of controls: how many
    are as good as the selected set, and figures that don't depend on which set was selected.
    """

    settings: SelectionSettings
    layers: int
    size: int
    """The number of training items times that of the classes."""
    test_items: int
    folds: int = 1
    """All folds must have the same controls, so with several there is only the first stage."""

    def stages(self, k: int, spread: float = 0.0) -> list[int]:
        """The possible numbers of controls. `spread` is the SD of the single layers' scores."""
        if self.settings.controls != "auto":
            return [control_count(self.layers, k, self.settings.controls)]
        total = math.comb(self.layers, k)
        if k == 1:  # these are fitted in any case
            return [total]
        budget = BUDGET if self.folds == 1 else 0
        affordable = [count for count in STAGES if count * self.size <= budget] or STAGES[:1]
        # Two standard errors of the mean should be a quarter of what the test items leave open,
        # if sets of k layers vary as the mean of k single layers does.
        needed = (2 * spread / max(0.25 / self.test_items**0.5, PRECISION)) ** 2 / k
        counts = [count for count in affordable if count >= needed] or affordable[-1:]
        # A sample of half the sets saves too little to be worth its error.
        return sorted({total if total <= 2 * count else count for count in counts})

    def choose(
        self, selected: LayerSet, scores: Callable[[Sequence[LayerSet]], Floats]
    ) -> list[LayerSet]:
        """The controls of `selected`. `scores` gives the test macro-F1 of any sets."""
        k, singles = len(selected), scores([(layer,) for layer in range(self.layers)])
        *earlier, last = self.stages(k, float(singles.std()))
        for count in earlier:
            controls = _seeded_controls(self.settings, self.layers, k, count)
            found = scores([selected, *controls])
            if (found[1:] >= found[0] - TIE).sum() >= AS_GOOD:
                return list(controls)
        return list(_seeded_controls(self.settings, self.layers, k, last))


@lru_cache(len(STAGES))
def _seeded_controls(
    settings: SelectionSettings, layers: int, k: int, count: int
) -> tuple[LayerSet, ...]:
    return tuple(draw_controls(range(layers), k, count, settings.rng(f"controls {k}")))
