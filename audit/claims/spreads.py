"""Do whole scores exist that have a printed mean and SD, and a printed count of wins?"""

import math
from collections.abc import Iterator
from fractions import Fraction

from wazn.audit.claims import score_sets
from wazn.audit.claims.counting import Counting
from wazn.audit.claims.ledger import decided, unchecked
from wazn.audit.claims.printed import Printed
from wazn.audit.claims.rows import Claim
from wazn.packages.report.findings import Check

MAX_LISTED = 100


def check_accuracy_sd(claim: Claim, sd: Printed, correct: range, counting: Counting) -> Check:
    """The SD of the runs or folds whose mean is the row's accuracy."""
    name = f"{claim.id}/accuracy_sd"
    if _is_too_wide(sd, claim.row.accuracy, claim.scale):
        return decided(name, sd, None, False, "No scores with this mean can have such an SD.")
    if not correct or not counting.spread_is_known:
        reason = "It needs a possible accuracy, and either `runs` or `folds` of one size."
        return unchecked(name, sd, reason)
    search = score_sets.Search(counting.parts, counting.sizes[0][0])
    sets = _fitting_sets(claim, search, correct, sd, range(1), None)
    return _listed(name, sd, search, sets, "mean and SD")


def check_controls(claim: Claim, correct: range, control_sum: range, counting: Counting) -> Check:
    """The controls' mean and SD, and how many of them the selected layers beat."""
    name, row, m = f"{claim.id}/controls", claim.row, claim.controls
    parts = [row.control_sd and f"SD {row.control_sd}", row.wins and f"{row.wins[0]} wins"]
    published, wins = ", ".join(part for part in parts if part), row.wins and row.wins[0]
    if m and row.wins and (row.wins[0] > m or row.wins[1] not in (None, m)):
        return decided(name, published, None, False, f"The wins don't fit {m} controls.")
    if row.control_sd and _is_too_wide(row.control_sd, row.control_mean, claim.scale):
        reason = "No scores with this mean can have such an SD."
        return decided(name, published, None, False, reason)
    if not m or not control_sum or (row.wins and not correct):
        return unchecked(name, published, "It needs a possible accuracy and control_mean.")
    if (wins == m and m * correct[-1] <= control_sum[0]) or (
        wins == 0 and m * correct[0] > control_sum[-1]
    ):
        reason = f"{wins} wins of {m} don't fit this accuracy and control_mean."
        return decided(name, published, None, False, reason)
    if not counting.is_whole:
        return unchecked(name, published, "A mean over unequal folds is no whole score.")

    def with_sd(sd: Printed | None) -> Check:
        search = score_sets.Search(m, counting.denominator)
        sets = _fitting_sets(
            claim, search, control_sum, sd, correct if row.wins else range(1), wins
        )
        return _listed(name, published, search, sets, "mean, SD and wins")

    check = with_sd(row.control_sd)
    is_mean = counting.parts > 1 or counting.has_folds
    if check.status == "fails" and is_mean and with_sd(None).status != "fails":
        reason = "It is not the SD of the controls' means, but may be that of their single scores."
        return unchecked(name, published, reason)
    return check


def _is_too_wide(sd: Printed, mean: Printed | None, scale: int) -> bool:
    """Scores from 0 to `scale` have a variance of at most μ(scale − μ); twice that as a sample."""
    middle = Fraction(scale, 2)
    centre = min(max(middle, mean.low), mean.high) if mean else middle
    most = 2 * centre * (scale - centre)
    return sd.high < 0 or (sd.low > 0 and 0 <= most < sd.low**2)


def _listed(
    name: str, published: object, search: score_sets.Search, sets: Iterator[list[int]], what: str
) -> Check:
    if search.count > score_sets.MAX_SCORES:
        return unchecked(name, published, f"The search stops at {score_sets.MAX_SCORES} scores.")
    found: list[list[int]] = []
    is_complete = False
    try:
        for scores in sets:
            found += [] if scores in found else [scores]
            if len(found) > MAX_LISTED:
                break
        else:
            is_complete = True
    except score_sets.TooManySteps:
        if not found:
            reason = f"The search found no set of scores in its {score_sets.MAX_STEPS:,} steps."
            return unchecked(name, published, reason)
    if not found:
        reason = f"No {search.count} whole scores have this {what}."
        return decided(name, published, None, False, reason)
    found = found[:MAX_LISTED]
    count = f"{'' if is_complete else 'at least '}{len(found)}"
    reason = (
        f"Sets of {search.count} scores out of {search.tested:,} that fit: {count}, "
        f"such as {tuple(found[0])}."
    )
    return decided(name, published, found, True, reason)


def _fitting_sets(
    claim: Claim,
    search: score_sets.Search,
    totals: range,
    sd: Printed | None,
    selected_scores: range,
    wins: int | None,
) -> Iterator[list[int]]:
    m, n = search.count, search.tested
    divisors = {"population": [m], "sample": [m - 1], None: [m, m - 1]}[claim.protocol.sd]
    for total in totals:
        for selected in selected_scores:
            for divisor in divisors:
                squares = range(m * n * n + 1)
                if sd:  # Σx² = divisor · SD² + total²/m
                    ends = (
                        max(end, Fraction()) * Fraction(n, claim.scale) for end in (sd.low, sd.high)
                    )
                    low, high = (divisor * end**2 + Fraction(total**2, m) for end in ends)
                    squares = range(math.ceil(low), math.floor(high) + 1)
                yield from search.sets(total, squares, selected, wins)
