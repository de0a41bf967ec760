"""How much of the difference between two prompts' answers does each patch carry over?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wazn.audit.inference.estimates import Estimates
from wazn.audit.inference.shares import sign_test
from wazn.audit.questions.patching.claims import banded, measured
from wazn.audit.questions.patching.trials import Trials, testable_if
from wazn.audit.settings import Seeded
from wazn.packages.arrays import Floats
from wazn.packages.bundle import BLOCK_SITES
from wazn.packages.patching.scores import PAIRS, SIDES, patch_run
from wazn.packages.report.findings import ALPHA, Findings
from wazn.packages.report.findings.patching import HandOver, PatchEffect, Testability, Testable

_CLEAR_GAP = 4
"""In standard errors. A ratio's interval fails where its denominator may be near zero."""
_LEAST_GAP = 0.1
"""In logits. Below that, the rounding of a forward pass would be a large share of an effect."""


@dataclass(frozen=True)
class Swaps:
    """Logit differences: the source's answer less the base's."""

    base: Floats
    source: Floats
    patched: Mapping[str, Floats]
    """[pair, layer], by run."""
    groups: NDArray[np.str_]

    @classmethod
    def of(
        cls,
        trials: Trials,
        spans: Sequence[str],
        hosts: Sequence[str] = SIDES,
        layers: Sequence[int] = (),
    ) -> Self:
        base, source = (np.diff(trials.unpatched(side, 2))[:, 0] for side in SIDES)
        runs = (patch_run(span, host) for span in spans for host in hosts)
        patched = {run: np.diff(trials.patched(run, 2, layers))[..., 0] for run in runs}
        return cls(base, source, patched, trials.groups)

    @property
    def gap(self) -> Floats:
        return self.source - self.base

    def moved(self, span: str, host: str = "base") -> Floats:
        """[pair, layer]: how far a patch moves its host towards the other prompt."""
        patched = self.patched[patch_run(span, host)]
        return patched - self.base[:, None] if host == "base" else self.source[:, None] - patched

    def effects(self, span: str, host: str = "base") -> Estimates:
        """A ratio of means, since one pair's own gap may be near zero."""
        return Estimates.of_means(self.moved(span, host), self.groups, self.gap)

    def testability(
        self, bundle: str, kind: str, lexicality: str | None = None, last_token_only: int = 0
    ) -> Testability:
        """By the paired gap. A model may lean to one answer, and still heed the prompt."""
        p, groups = sign_test(self.gap, self.groups), len(set(self.groups))
        gap = Estimates.of_means(self.gap[:, None], self.groups)
        is_clear = gap.values[0] > max(_LEAST_GAP, _CLEAR_GAP * np.sqrt(gap.variance[0]))
        base, source = float(np.mean(self.base < 0)), float(np.mean(self.source > 0))
        return Testability(
            *(bundle, kind, lexicality, len(self.gap), groups, last_token_only),
            accuracy=(base + source) / 2,
            p=p,
            gap=measured(gap)[0] if groups > 1 else None,
            verdict=testable_if(p <= ALPHA and is_clear),
            base_accuracy=base,
            source_accuracy=source,
        )


def analyse_pairs(trials: Trials, settings: Seeded) -> Findings:
    """A user's pairs. No layer is chosen, so all of them are test items."""
    swaps = Swaps.of(trials, _spans(trials))
    shortened = trials.bundle.items.get("patched").count("last token")
    return _curves(trials, swaps, swaps.testability(trials.name, PAIRS, None, shortened), settings)


def analyse_swaps(trials: Trials, kind: str, settings: Seeded) -> Findings:
    """Where does the root, or the pattern, reach the final token?"""
    found = Findings()
    for side in filter(None, (trials.real_beside_nonce(), trials.split("test"))):
        swaps, lexicality = (
            Swaps.of(side, _spans(side), ["base"]),
            str(side.column("lexicality")[0]),
        )
        found.extend(_curves(side, swaps, swaps.testability(side.name, kind, lexicality), settings))
    return found


def _spans(trials: Trials) -> tuple[str, str]:
    return "differing", "mask" if patch_run("mask", "base") in trials.scores else "final"


def _curves(trials: Trials, swaps: Swaps, of: Testability, settings: Seeded) -> Findings:
    found = Findings(patching_preferences=[of])
    if of.verdict is Testable.YES:
        found.patching = list(_effects(trials, swaps, of, settings))
        answering = _spans(trials)[1], "mlp"
        curve = [point for point in found.patching if (point.span, point.site) == answering]
        found.patching_hand_overs = [HandOver.of(curve)]
    return found


def _effects(
    trials: Trials, swaps: Swaps, of: Testability, settings: Seeded
) -> Iterator[PatchEffect]:
    """A block's MLP works on each token alone, so a patch before it is the same patch as after."""
    stated = trials.bundle.stated("patching", "sites")
    sites = [site.value for site in BLOCK_SITES if not isinstance(stated, list) or site in stated]
    for span in _spans(trials):
        forward, *reverse = (
            banded(swaps.effects(span, host), settings.rng(f"band {of.kind} {span} {host}"))
            for host in SIDES
            if patch_run(span, host) in swaps.patched
        )
        for layer, point in enumerate(forward):
            for site in sites:
                yield PatchEffect(
                    *(of.bundle, of.kind, of.lexicality, span, site, layer),
                    *(point.effect, point.interval, point.band),
                    reverse[0][layer] if reverse else None,
                )
