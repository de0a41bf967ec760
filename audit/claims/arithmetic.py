"""Is a row of the main table possible? Every score comes from whole numbers of test items."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from wazn.audit.claims.counting import FEW, Counting, countings
from wazn.audit.claims.ledger import decided, extent, unchecked
from wazn.audit.claims.printed import Printed
from wazn.audit.claims.rows import Claim
from wazn.audit.claims.spreads import MAX_LISTED, check_accuracy_sd, check_controls
from wazn.packages.report.findings import Check


@dataclass(frozen=True)
class Counts:
    """The numerators behind a row under one counting. Empty where unknown or impossible."""

    correct: range
    control_sum: range
    lead: range
    """controls × correct − control_sum."""


def counts_of(claim: Claim, counting: Counting) -> Counts:
    """As far as the row's accuracy and control mean pin them down."""
    row, controls, correct, total = claim.row, claim.controls, range(0), range(0)
    if row.accuracy:
        correct = counting.numerators(row.accuracy, claim.scale)
    if row.control_mean and controls:
        total = counting.numerators(row.control_mean, claim.scale, controls)
    if not (controls and correct and total):
        return Counts(correct, total, range(0))
    lead = range(controls * correct[0] - total[-1], controls * correct[-1] - total[0] + 1)
    return Counts(correct, total, lead)


def check_row(claim: Claim) -> list[Check]:
    """Check a row's figures against each other.

    One counting must explain the whole row. If only one that the paper doesn't state can, the
    figures that need it are unchecked, since the paper may be right.
    """
    fewest, as_stated, unstated = math.inf, [], None
    for counting in countings(claim):
        checks, failures = [], 0
        for check in _checks(claim, counting):
            checks.append(check)
            failures += check.status == "fails"
            if failures >= fewest:  # spares the searches, which come last
                break
        else:
            fewest = failures
            if counting.is_stated:
                as_stated = checks
            else:
                unstated = counting, checks
        if not fewest:
            break
    if unstated is None:
        return [_with_what_was_tried(check, claim) for check in as_stated]
    counting, checks = unstated
    return [
        _excused(first, other, counting) for first, other in zip(as_stated, checks, strict=True)
    ]


def needs_unstated_runs(claim: Claim) -> bool:
    """Whether the row shows that it is a mean, though the paper doesn't say of what."""
    counts, row = counts_of(claim, next(countings(claim))), claim.row
    is_off_grid = (row.accuracy and not counts.correct) or (
        row.control_mean and claim.controls and not counts.control_sum
    )
    return claim.protocol.runs is None and bool(is_off_grid or row.accuracy_sd)


def _with_what_was_tried(check: Check, claim: Claim) -> Check:
    protocol = claim.protocol
    is_count = check.id.endswith(("/accuracy", "/control_mean", "/controls"))
    if check.status != "fails" or not is_count or protocol.runs or protocol.folds:
        return check
    tried = (
        f"No mean of {FEW[0]} to {FEW[-1]} runs explains the row either. If the paper averages "
        "more runs, or the folds of a cross-validation, give `runs` or `folds`."
    )
    return replace(check, reason=f"{check.reason} {tried}")


def _excused(as_stated: Check, other: Check, counting: Counting) -> Check:
    if other.status == "fails":
        return other
    if as_stated.status == "holds":
        return as_stated
    if as_stated.status == other.status == "unchecked":
        return other
    key = "`folds`, as a list of their sizes" if counting.has_folds else "`runs`"
    excuse = f"But a mean over {counting.words} could explain it. If the paper says, give {key}."
    reason = as_stated.reason if as_stated.status == "fails" else "It rests on an unchecked figure."
    return replace(as_stated, status="unchecked", reason=f"{reason} {excuse}")


def _checks(claim: Claim, counting: Counting) -> Iterator[Check]:
    row, counts = claim.row, counts_of(claim, counting)
    if row.accuracy:
        yield _grim(claim, "accuracy", row.accuracy, counts.correct, counting)
    if row.accuracy_sd:
        yield check_accuracy_sd(claim, row.accuracy_sd, counts.correct, counting)
    if row.control_mean and claim.controls:
        figure, controls = row.control_mean, claim.controls
        yield _grim(claim, "control_mean", figure, counts.control_sum, counting, controls)
    elif row.control_mean:
        reason = "protocol.controls doesn't say how many controls there are."
        yield unchecked(f"{claim.id}/control_mean", row.control_mean, reason)
    if row.difference:
        yield _difference(claim, row.difference, counts.lead, counting)
    sets: list[list[int]] = []
    if row.control_sd or row.wins:
        yield (check := check_controls(claim, counts.correct, counts.control_sum, counting))
        sets = check.computed or []
    if row.percentile:
        yield _percentile(claim, row.percentile, counts.correct, sets)


def _grim(
    claim: Claim, key: str, figure: Printed, counts: range, counting: Counting, probes: int = 1
) -> Check:
    """Brown and Heathers' GRIM test: a share of so many answers is a multiple of one over that."""
    name, answers = f"{claim.id}/{key}", probes * counting.denominator
    over = f" over {counting.words}" if counting.words else ""
    if not counting.is_whole:
        reason = f"{'Whole' if counts else 'No whole'} counts give it as a mean{over}."
        return decided(name, figure, None, bool(counts), reason)
    nearest = min(max(round(float(figure) * answers / claim.scale), 0), answers)
    if counts:
        which = f"{counts[0]:,}" + (f" to {counts[-1]:,}" if counts[-1] > counts[0] else "")
        reason = f"It is {which} correct of {answers:,}{over}."
    else:
        reason = f"No count out of {answers:,}{over} gives {figure}. The nearest is {nearest:,}."
    return decided(name, figure, round(claim.scale * nearest / answers, 6), bool(counts), reason)


def _difference(claim: Claim, figure: Printed, lead: range, counting: Counting) -> Check:
    name, accuracy, mean = f"{claim.id}/difference", claim.row.accuracy, claim.row.control_mean
    if not accuracy or not mean:
        return unchecked(name, figure, "It needs the row's accuracy and control_mean.")
    if claim.controls and lead:
        step = Fraction(claim.scale, counting.denominator * claim.controls)
        low, high, basis = lead[0] * step, lead[-1] * step, "counts behind the two columns"
    else:
        low, high = accuracy.low - mean.high, accuracy.high - mean.low
        basis = "two columns, within their rounding,"
    computed, holds = extent(float(low), float(high)), figure.meets(low, high)
    if not holds and figure.meets(Fraction(accuracy.digits - mean.digits)):
        return decided(name, figure, computed, True, "It is the difference of the rounded columns.")
    reason = f"The {basis} {'give it' if holds else 'do not give it'}."
    return decided(name, figure, computed, holds, reason)


def _percentile(claim: Claim, figure: Printed, correct: range, sets: list[list[int]]) -> Check:
    name, m = f"{claim.id}/percentile", claim.controls
    if not m or not claim.row.wins:
        return unchecked(name, figure, "It needs the row's wins and the number of controls.")
    wins = claim.row.wins[0]
    computed = round(100 * wins / m, 6)
    if figure.meets(Fraction(100 * wins, m)):
        return decided(name, figure, computed, True, f"It is {wins} of {m}.")
    # Some papers count a tie as a win, or as half of one.
    ties = {scores.count(score) for scores in sets for score in scores if score in correct}
    if not sets or len(sets) >= MAX_LISTED:
        ties = set(range(m - wins + 1))
    if any(figure.meets(Fraction(50 * (2 * wins + w * t), m)) for t in ties for w in (1, 2)):
        return unchecked(
            name, figure, f"It is not {wins} of {m}, but fits if ties count.", computed
        )
    return decided(name, figure, computed, False, f"{wins} wins of {m} is not that percentile.")
