"""A probe's lead over its controls: Δ, its interval, and what limits it."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy import special

from wazn.audit.inference import intervals
from wazn.audit.inference.permutation import missed_variance, swap_test
from wazn.audit.inference.resampling import TIE, t_quantile
from wazn.audit.inference.scoring import MACRO_F1, HeldOut
from wazn.packages.arrays import Ints
from wazn.packages.report.findings import ALPHA
from wazn.packages.report.findings.inference import Gain, Limits, ThinClass

POWER = 0.8

ControlKind = Literal["all", "sampled", "fixed"]
"""All layer sets, the selected among them; a random sample of them; or particular rivals."""

_THIN_ITEMS, _THIN_STEP = 20, 0.005


class Lead:
    """The metrics of `selected` [item], less the mean of those of `controls` [probe, item]."""

    def __init__(self, test: HeldOut, selected: Ints, controls: Ints, kind: ControlKind) -> None:
        self.test, self.selected, self.controls, self.kind = test, selected, controls, kind
        self.metrics, self.control_metrics = test.metrics(selected[None])[0], test.metrics(controls)
        self.deltas = self.metrics - self.control_metrics.mean(axis=0)
        self.spread = intervals.measure_spread(test, selected, controls)
        sampled = self.control_metrics if kind == "sampled" else self.control_metrics[:1]
        self.control_variance = intervals.control_variance(sampled)

    def gain(self, names: Sequence[str], draws: int, rng: np.random.Generator) -> Gain:
        """Δ in the test's metric, with `draws` swaps for its test. `names` names the labels."""
        test, metric = self.test, self.test.metric
        delta = float(self.deltas[metric])
        variance = self.spread.jackknife + self.spread.allowance
        error = float(np.sqrt(variance + self.control_variance)[metric])
        reach = intervals.reach(test, variance, self.control_variance, len(self.controls))[metric]
        below, above = self.spread.corrections(error**2, metric)
        freedom, control_share = float(test.coarsest.clusters - 1), 0.0
        if freedom and self.control_variance[metric]:
            control_share = float(1 - t_quantile(freedom) ** 2 * variance[metric] / reach**2)
            # Rounded, since the search for it ends a little differently on another processor.
            freedom = round(float(special.stdtridf(1 - ALPHA, reach / error)), 6)
        pool = self.controls if self.kind == "all" else np.vstack([self.selected, self.controls])
        as_good = self.control_metrics[:, metric] >= self.metrics[metric] - TIE
        missed = self._missed_by_swaps() * (len(self.controls) / len(pool)) ** 2
        return Gain(
            delta=delta,
            standard_error=error,
            interval=intervals.bounded(delta - reach - below, delta + reach + above),
            p_swap=swap_test(test.coarsest, self.selected, pool, draws, rng, missed),
            p_rank=max(int(as_good.sum()) + len(pool) - len(self.controls), 1) / len(pool),
            p_rank_floor=1 / len(pool),
            detectable=min(detectable_gain(error, freedom) + below, 1.0),
            limits=Limits(
                items=len(test.labels),
                groups=test.clusters,
                sentences=test.crossing.by_sentence.clusters if test.crossing else None,
                freedom=freedom,
                corrections=(below, above),
                allowance=float(self.spread.allowance[metric]),
                control_share=control_share,
                thin_classes=self._thin_classes(names) if metric == MACRO_F1 else [],
            ),
        )

    def _missed_by_swaps(self) -> float:
        """Swaps move clusters or sentences, whichever are fewer, and so ignore the other way."""
        if not self.test.crossing:
            return 0.0
        ways = self.test.ways
        # Under the null hypothesis Δ itself is noise, so each unit gets back its share of it.
        *crossed, by_both = (
            influence[:, self.test.metric]
            + self.deltas[self.test.metric] * way.support.sum(axis=1) / len(way.labels)
            for way, influence in zip(ways, self.spread.influences, strict=True)
        )
        return missed_variance(crossed[1 - ways.index(self.test.coarsest)], by_both)

    def _thin_classes(self, names: Sequence[str]) -> list[ThinClass]:
        """Those with few items, far fewer than the rest, where one item visibly moves macro-F1."""
        sizes = self.test.class_sizes
        steps = self.spread.item_steps[-1] / len(sizes)
        thin = (sizes < min(_THIN_ITEMS, sizes.mean() / 2)) & (steps >= _THIN_STEP)
        parts = self.deltas[-len(sizes) :] / len(sizes)
        shares = parts / parts.sum() if abs(parts.sum()) > TIE else 0 * parts
        return [
            ThinClass(
                names[int(self.test.classes[c])], int(sizes[c]), float(steps[c]), float(shares[c])
            )
            for c in np.argsort(sizes, kind="stable")
            if thin[c] and names
        ]


def detectable_gain(standard_error: float, freedom: float) -> float:
    """The true gain that one t test at the level `ALPHA` finds with probability `POWER`."""
    return (t_quantile(freedom, 1 - ALPHA) + t_quantile(freedom, POWER)) * standard_error
