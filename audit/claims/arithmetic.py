"""Is a row of the main table possible? Every score is a whole number of test items."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction

from wazn.audit.claims import control_scores
from wazn.audit.claims.ledger import decided, extent, unchecked
from wazn.audit.claims.printed import Printed
from wazn.audit.claims.schema import Claims, Row
from wazn.reports.findings import Check

MAX_LISTED = 100


@dataclass
class RowCounts:
    """The integers behind a row, as far as its figures pin them down. None is unknown."""

    correct: range | None = None
    control_sum: range | None = None
    lead: range | None = None
    """controls × correct − control_sum."""
    checks: list[Check] = field(default_factory=list)


def check_row(claims: Claims, row: Row) -> RowCounts:
    """Check a row's accuracy, controls, difference and percentile against each other."""
    n, m, own = claims.data.test, claims.control_count(row), RowCounts()
    if row.accuracy:
        own.correct = _grim(own, f"{row.id}/accuracy", row.accuracy, n, claims.scale)
    if row.control_mean and m:
        own.control_sum = _grim(
            own, f"{row.id}/control_mean", row.control_mean, n * m, claims.scale
        )
    elif row.control_mean:
        reason = "protocol.controls doesn't say how many controls there are."
        own.checks.append(unchecked(f"{row.id}/control_mean", row.control_mean, reason))
    if m and own.correct and own.control_sum:
        first, last = (
            m * own.correct[0] - own.control_sum[-1],
            m * own.correct[-1] - own.control_sum[0],
        )
        own.lead = range(first, last + 1)
    if row.difference:
        own.checks.append(_difference(claims, row, row.difference, own))
    if row.control_sd or row.wins:
        own.checks.append(_control_scores(claims, row, own))
    if row.percentile:
        own.checks.append(_percentile(claims, row, row.percentile, own))
    return own


def overlap(first: range, second: range) -> range:
    """The integers in both."""
    return range(max(first.start, second.start), min(first.stop, second.stop))


def _grim(own: RowCounts, name: str, figure: Printed, answers: int, scale: int) -> range:
    """Brown and Heathers' GRIM test: a share of `answers` is a multiple of 1/answers."""
    counts = overlap(figure.multiples(Fraction(scale, answers)), range(answers + 1))
    nearest = min(max(round(float(figure) * answers / scale), 0), answers)
    if counts:
        which = f"{counts[0]:,}" + (f" to {counts[-1]:,}" if len(counts) > 1 else "")
        reason = f"It is {which} correct of {answers:,}."
    else:
        reason = f"No count out of {answers:,} gives {figure}. The nearest is {nearest:,}."
    own.checks.append(
        decided(name, figure, round(scale * nearest / answers, 6), bool(counts), reason)
    )
    return counts


def _difference(claims: Claims, row: Row, figure: Printed, own: RowCounts) -> Check:
    name, m = f"{row.id}/difference", claims.control_count(row)
    if not row.accuracy or not row.control_mean:
        return unchecked(name, figure, "It needs the row's accuracy and control_mean.")
    subtracted = row.accuracy.digits - row.control_mean.digits
    if m and own.lead:
        step = Fraction(claims.scale, claims.data.test * m)
        low, high, basis = own.lead[0] * step, own.lead[-1] * step, "counts behind the two columns"
    else:
        low, high = (
            row.accuracy.low - row.control_mean.high,
            row.accuracy.high - row.control_mean.low,
        )
        basis = "two columns, within their rounding,"
    computed = extent(float(low), float(high))
    if not figure.meets(low, high) and figure.meets(Fraction(subtracted)):
        return decided(name, figure, computed, True, "It is the difference of the rounded columns.")
    holds = figure.meets(low, high)
    return decided(
        name, figure, computed, holds, f"The {basis} {'give it' if holds else 'do not give it'}."
    )


def _control_scores(claims: Claims, row: Row, own: RowCounts) -> Check:
    name, m = f"{row.id}/controls", claims.control_count(row)
    parts = [row.control_sd and f"SD {row.control_sd}", row.wins and f"{row.wins[0]} wins"]
    published = ", ".join(part for part in parts if part)
    if m and row.wins and (row.wins[0] > m or row.wins[1] not in (None, m)):
        return decided(name, published, None, False, f"The wins don't fit {m} controls.")
    if not m or not own.control_sum or (row.wins and not own.correct):
        return unchecked(name, published, "It needs a possible accuracy and control_mean.")
    if m > control_scores.MAX_CONTROLS:
        return unchecked(
            name, published, f"The search stops at {control_scores.MAX_CONTROLS} controls."
        )
    found: list[list[int]] = []
    whole = False
    try:
        for scores in _fitting_sets(claims, row, own, m):
            found += [] if scores in found else [scores]
            if len(found) > MAX_LISTED:
                break
        else:
            whole = True
    except control_scores.TooManySteps:
        if not found:
            reason = f"The search found no set of scores in its {control_scores.MAX_STEPS:,} steps."
            return unchecked(name, published, reason)
    if not found:
        return decided(
            name, published, None, False, f"No {m} whole scores have this mean, SD and wins."
        )
    found = found[:MAX_LISTED]
    count = f"{'' if whole else 'at least '}{len(found)}"
    reason = f"Sets of {m} scores that fit: {count}, such as {tuple(found[0])}."
    return decided(name, published, found, True, reason)


def _fitting_sets(claims: Claims, row: Row, own: RowCounts, m: int) -> Iterator[list[int]]:
    n, sd = claims.data.test, row.control_sd
    search = control_scores.Search(m, n)
    divisors = {"population": [m], "sample": [m - 1], None: [m, m - 1]}[claims.protocol.sd]
    for total in own.control_sum or ():
        for selected in (own.correct or ()) if row.wins else [0]:
            for divisor in divisors:
                squares = range(m * n * n + 1)
                if sd:  # Σx² = divisor · SD² + total²/m
                    ends = (
                        max(end, Fraction()) * Fraction(n, claims.scale)
                        for end in (sd.low, sd.high)
                    )
                    low, high = (divisor * end**2 + Fraction(total**2, m) for end in ends)
                    squares = range(math.ceil(low), math.floor(high) + 1 if sd.high > 0 else 0)
                yield from search.sets(total, squares, selected, row.wins[0] if row.wins else None)


def _percentile(claims: Claims, row: Row, figure: Printed, own: RowCounts) -> Check:
    name, m = f"{row.id}/percentile", claims.control_count(row)
    if not m or not row.wins:
        return unchecked(name, figure, "It needs the row's wins and the number of controls.")
    wins = row.wins[0]
    computed = round(100 * wins / m, 6)
    if figure.meets(Fraction(100 * wins, m)):
        return decided(name, figure, computed, True, f"It is {wins} of {m}.")
    # Some papers count a tie as a win, or as half of one.
    sets = next(check.computed for check in own.checks if check.id == f"{row.id}/controls") or []
    ties = {scores.count(score) for scores in sets for score in own.correct or ()}
    if not sets or len(sets) >= MAX_LISTED:
        ties = set(range(m - wins + 1))
    if any(figure.meets(Fraction(50 * (2 * wins + w * t), m)) for t in ties for w in (1, 2)):
        return unchecked(
            name, figure, f"It is not {wins} of {m}, but fits if ties count.", computed
        )
    return decided(name, figure, computed, False, f"{wins} wins of {m} is not that percentile.")
