"""Does agreement follow the pattern of a noun that the model has never seen?

A long, odd word pulls a model towards the feminine, so nearly any plural beats its singular. Only
the lead over its own letters in other orders shows that the pattern counts.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from wazn.audit.inference.comparison import judge_effects
from wazn.audit.inference.estimates import Estimates
from wazn.packages.arrays import Floats
from wazn.packages.errors import InputError
from wazn.packages.report.findings import ALPHA, Interval, Verdict
from wazn.packages.report.findings.scoring import NEGLIGIBLE_LEAD, ScoredWug, WugResult

type Rows = NDArray[np.bool_]

_FORMS = ("singular", "scrambled", "plural")


def judge_wug(scored: Sequence[ScoredWug]) -> list[WugResult]:
    """The patterns of all the bundles are one family."""
    return judge_effects([row for test in scored for row in _results(_Items(test))])


class _Items:
    def __init__(self, test: ScoredWug) -> None:
        self.test, self.odds, self.groups = test, np.array(test.feminine_odds), np.array(test.group)

    def where(self, **values: str) -> Rows:
        matches = [np.array(getattr(self.test, name)) == value for name, value in values.items()]
        return np.all(matches, axis=0)

    def lead(self, rows: Rows, control: Rows) -> Estimates | None:
        """Of the plurals among `rows` over the `control` among them, with each root as one unit."""
        plurals, controls = rows & self.where(form="plural"), rows & control
        groups = np.intersect1d(self.groups[plurals], self.groups[controls])
        if len(groups) < 2:
            return None
        leads = self._means(plurals, groups) - self._means(controls, groups)
        return Estimates.of_means(leads[:, None], groups)

    def _means(self, rows: Rows, groups: NDArray[np.str_]) -> Floats:
        return np.array([self.odds[rows & (self.groups == group)].mean() for group in groups])


def _results(items: _Items) -> list[WugResult]:
    """A model that shows no agreement where it should can't be asked about the other patterns."""
    singular, scrambled = items.where(form="singular"), items.where(form="scrambled")
    control = items.where(plural="suffixed", lexicality="nonce")
    checks = [items.lead(control, singular), items.lead(control, scrambled)]
    if not all(checks):
        raise InputError(f"The wug test in {items.test.bundle} lacks its positive control.")
    checks.append(items.lead(items.where(lexicality="real"), singular))
    agrees = all(lead.p_beyond(NEGLIGIBLE_LEAD, side=0)[0] <= ALPHA for lead in checks if lead)
    results = [_result(items, pattern) for pattern in dict.fromkeys(items.test.pattern)]
    return results if agrees else [replace(row, verdict=Verdict.UNTESTABLE) for row in results]


def _result(items: _Items, pattern: str) -> WugResult:
    nonce, real = (items.where(pattern=pattern, lexicality=kind) for kind in ("nonce", "real"))
    singular, scrambled = items.where(form="singular"), items.where(form="scrambled")
    over_singular, over_scrambled = items.lead(nonce, singular), items.lead(nonce, scrambled)
    if not (over_singular and over_scrambled):
        raise InputError(f"The wug test in {items.test.bundle} lacks some forms of {pattern}.")
    over_same_start = items.lead(nonce, scrambled & _starts_as_its_plural(items, nonce))
    leads = list(filter(None, [over_singular, over_scrambled, over_same_start]))
    by_frame = {
        frame: _value(items.lead(nonce & items.where(frame=frame), scrambled))
        for frame in dict.fromkeys(items.test.frame)
    }
    of_real = items.lead(real, singular)
    return WugResult(
        items.test.bundle,
        pattern,
        is_control=bool(items.where(plural="suffixed")[nonce].all()),
        roots=len(set(items.groups[nonce])),
        over_singular=float(over_singular.values[0]),
        over_singular_interval=_interval(over_singular),
        over_scrambled=float(over_scrambled.values[0]),
        over_scrambled_interval=_interval(over_scrambled),
        over_same_start=_value(over_same_start),
        over_same_start_interval=_interval(over_same_start) if over_same_start else None,
        over_scrambled_by_frame={name: v for name, v in by_frame.items() if v is not None},
        feminine_shares={
            form: float((items.odds[nonce & items.where(form=form)] > 0).mean()) for form in _FORMS
        },
        real_nouns=len(set(items.groups[real])),
        real_over_singular=_value(of_real),
        real_over_singular_interval=_interval(of_real) if of_real else None,
        p=max(_p_values(leads, 0.0, side=0)),
        p_negligible=min(1.0, len(leads) * min(_p_values(leads, NEGLIGIBLE_LEAD, side=1))),
        verdict=Verdict.INCONCLUSIVE,
    )


def _starts_as_its_plural(items: _Items, rows: Rows) -> Rows:
    initials = np.array([word[:1] for word in items.test.surface])
    plurals = rows & items.where(form="plural")
    initial_of = dict(zip(items.groups[plurals], initials[plurals], strict=True))
    return initials == np.array([initial_of.get(group, "") for group in items.groups])


def _p_values(leads: Iterable[Estimates], bound: float, side: int) -> list[float]:
    return [float(lead.p_beyond(bound, side)[0]) for lead in leads]


def _value(lead: Estimates | None) -> float | None:
    return float(lead.values[0]) if lead else None


def _interval(lead: Estimates) -> Interval:
    low, high = lead.intervals()[0].tolist()
    return low, high
