"""How much of the difference between two prompts' answers does each patch carry over?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wazn.audit.inference.estimates import Estimates
from wazn.audit.patching.claims import Observed, banded, measured, try_claim
from wazn.audit.patching.trials import Trials, sign_test, verdict_of
from wazn.audit.settings import Settings
from wazn.packages.arrays import Floats
from wazn.packages.bundle import BLOCK_SITES
from wazn.packages.patching.scores import PAIRS, SPANS, patch_run
from wazn.packages.report.findings import Findings
from wazn.packages.report.findings.patching import HAND_OVER, PatchEffect, PatchTest, Preference

_CLEAR_GAP = 4
"""In standard errors. A ratio's interval fails where its denominator may be near zero."""


@dataclass(frozen=True)
class Swaps:
    """Logit differences: the source's answer less the base's."""

    base: Floats
    source: Floats
    patched: Mapping[str, Floats]
    """[pair, layer], by run."""
    groups: NDArray[np.str_]

    @classmethod
    def of(cls, trials: Trials, hosts: tuple[str, ...] = ("base",)) -> Self:
        base, source = (np.diff(trials.unpatched(run, 2))[:, 0] for run in ("base", "source"))
        runs = (patch_run(span, host) for span in SPANS for host in hosts)
        patched = {run: np.diff(trials.patched(run, 2))[..., 0] for run in runs}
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

    def rises(self) -> Observed:
        """What each block adds to the effect of the final token."""
        return Observed(np.diff(self.moved("final"), prepend=0)[..., None], self.groups, self.gap)

    def preference(
        self, bundle: str, kind: str, lexicality: str | None = None, last_token_only: int = 0
    ) -> Preference:
        right = np.mean([self.base < 0, self.source > 0], axis=0)
        p, groups = sign_test(right, self.groups), len(set(self.groups))
        gap = Estimates.of_means(self.gap[:, None], self.groups)
        return Preference(
            *(bundle, kind, lexicality, len(right), groups, last_token_only),
            accuracy=float(right.mean()),
            p=p,
            gap=measured(gap)[0] if groups > 1 else None,
            verdict=verdict_of(p, gap.values[0] > _CLEAR_GAP * np.sqrt(gap.variance[0])),
        )


def analyse_pairs(trials: Trials, settings: Settings) -> Findings:
    """A user's pairs. No layer is chosen, so all of them are test items."""
    swaps = Swaps.of(trials, ("base", "source"))
    shortened = int((trials.column("patched") != "whole span").sum())
    return _curves(trials, swaps, swaps.preference(trials.name, PAIRS, None, shortened), settings)


def analyse_swaps(trials: Trials, kind: str, settings: Settings) -> Findings:
    """Which block hands the root, or the pattern, over to the final token?"""
    main, dev, test, real = trials.sides()
    found, rises = Findings(), {}
    for lexicality, side in {"real": real, main: test}.items():
        if side:
            swaps = Swaps.of(side)
            preference = swaps.preference(trials.name, kind, lexicality)
            found.extend(_curves(side, swaps, preference, settings))
            if preference.verdict == "testable":
                rises[lexicality] = swaps.rises()
    claim, layers = PatchTest(trials.name, HAND_OVER, kind, main), range(trials.bundle.layers)
    if main in rises:
        sides = Swaps.of(dev).rises(), rises.pop(main), rises.get("real")
        claim = try_claim(claim, layers, *sides, settings.margin)
    found.patching_tests.append(claim)
    return found


def _curves(trials: Trials, swaps: Swaps, preference: Preference, settings: Settings) -> Findings:
    effects = _effects(trials, swaps, preference, settings)
    return Findings(
        patching_preferences=[preference],
        patching=list(effects) if preference.verdict == "testable" else [],
    )


def _effects(
    trials: Trials, swaps: Swaps, of: Preference, settings: Settings
) -> Iterator[PatchEffect]:
    """A block's MLP works on each token alone, so a patch before it is the same patch as after."""
    stated = trials.bundle.stated("patching", "sites")
    sites = [site.value for site in BLOCK_SITES if not isinstance(stated, list) or site in stated]
    for span in SPANS:
        forward, *reverse = (
            banded(swaps.effects(span, host), settings.rng(f"band {of.kind} {span} {host}"))
            for host in ("base", "source")
            if patch_run(span, host) in swaps.patched
        )
        for layer, point in enumerate(forward):
            for site in sites:
                yield PatchEffect(
                    *(of.bundle, of.kind, of.lexicality, span, site, layer),
                    *(point.effect, point.interval, point.band),
                    reverse[0][layer] if reverse else None,
                )
