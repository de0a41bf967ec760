"""Two-sided verdicts on pairs of probes that answered the same items. See docs/contrast.md."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wazn.audit.inference.comparison import holm, p_beyond
from wazn.audit.inference.leads import Lead
from wazn.audit.inference.scoring import HeldOut
from wazn.packages.arrays import Ints
from wazn.packages.report.findings import ALPHA, ContrastVerdict
from wazn.packages.report.findings.contrast import Contrast
from wazn.packages.report.findings.inference import Gain


def difference(
    test: HeldOut, a: Ints, b: Ints, names: Sequence[str], draws: int, rng: np.random.Generator
) -> Gain:
    """The lead of `a` over `b`. The swaps test whichever is ahead, so the order can't matter."""
    first, second = test.metrics(np.array([a, b]))[:, test.metric]
    if first >= second:
        return Lead(test, a, b[None], "fixed").gain(names, draws, rng)
    gain = Lead(test, b, a[None], "fixed").gain(names, draws, rng)
    assert gain.limits
    (low, high), (below, above) = gain.interval, gain.limits.corrections
    limits = replace(gain.limits, corrections=(above, below))
    return replace(gain, delta=-gain.delta, interval=(-high, -low), limits=limits)


def swaps_for(pairs: int, draws: int) -> int:
    """At least so many that the smallest possible p is well below Holm's strictest level."""
    return max(draws, round(2 * pairs / ALPHA) - 1)


def judge_contrasts(family: Sequence[Contrast], margin: float) -> list[Contrast]:
    """Give each pair its verdict, so that the chance of any false one of a kind is `ALPHA`.

    A difference needs both the swap test and the interval, as a gain does. Equivalence needs both
    ends of the interval within the margin: two one-sided tests, after Schuirmann (1987).
    """
    gains = [contrast.gain for contrast in family]
    differs = holm([2 * max(g.p_swap, p_beyond(g, 0.0, side=int(g.delta < 0))) for g in gains])
    within = holm([max(p_beyond(g, -margin, side=0), p_beyond(g, margin, side=1)) for g in gains])
    return [
        replace(row, p_holm=p, p_equivalent=q, verdict=_verdict(row.gain.delta, p, q))
        for row, p, q in zip(family, differs, within, strict=True)
    ]


def _verdict(delta: float, p_differs: float, p_within: float) -> ContrastVerdict:
    if p_differs <= 2 * ALPHA:
        return ContrastVerdict.BETTER if delta > 0 else ContrastVerdict.WORSE
    return ContrastVerdict.EQUIVALENT if p_within < ALPHA else ContrastVerdict.INCONCLUSIVE
