"""What could a study's design show at best?"""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from wazn.audit.claims.ledger import decided, unchecked
from wazn.audit.claims.rows import Claim
from wazn.audit.claims.schema import Claims
from wazn.audit.inference.leads import detectable_gain
from wazn.audit.inference.success_rules import false_positive_rate
from wazn.packages.report.findings import ALPHA, Check, Notice


def check_design(claims: Claims, table: Sequence[Claim]) -> tuple[list[Check], list[Notice]]:
    """The smallest p, the success rule's error rate and the detectable gain.

    These are limits of the design, so they fail only where the paper prints a figure beyond them.
    """
    checks, notices = [], []
    floors = {claim.id: Fraction(1, claim.controls + 1) for claim in table if claim.controls}
    for claim in table:
        row = claim.row
        if row.p and (floor := floors.get(claim.id)) and not row.p.meets(floor, Fraction(1)):
            reason = f"A rank among these controls can't give a p below {floor} or above 1."
            checks.append(decided(f"{claim.id}/p", row.p, float(floor), False, reason))
        elif row.p and floor and row.wins:
            p = 1 - row.wins[0] * floor
            checks.append(
                decided(f"{claim.id}/p", row.p, float(p), row.p.meets(p), f"Its rank gives {p}.")
            )
        elif row.p:
            checks.append(unchecked(f"{claim.id}/p", row.p, "It needs the row's wins."))
    if floors:
        floor, rows = min(floors.values()), len(floors)
        adjusted = min(1.0, float(rows * floor))  # Holm multiplies the smallest p by the rows
        best = f"Beating every control gives p = {floor} at best"
        after = f"{best}, and {adjusted:.3g} after Holm's correction over {rows} rows."
        checks.append(unchecked("design/smallest-p", None, f"{best}.", float(floor)))
        checks.append(unchecked("design/smallest-p-holm", None, after, adjusted))
        if adjusted > ALPHA:
            notices.append(Notice("too-few-controls", f"{after} No result could be significant."))
    if rule := claims.success_rule:
        name = "design/false-positive-rate"
        rate = false_positive_rate(rule.controls, rule.beats, rule.above_mean)
        reason = f"With no effect at all, the declared rule is met {rate:.0%} of the time."
        computed = round(claims.scale * rate, 1 if claims.scale > 1 else 3)
        if figure := rule.false_positive_rate:
            holds = figure.meets(claims.scale * (rate - 0.003), claims.scale * (rate + 0.003))
            checks.append(decided(name, figure, computed, holds, reason))
        else:
            checks.append(unchecked(name, None, reason, computed))
        if rate > 2 * ALPHA:
            notices.append(Notice("lenient-success-rule", reason))
    if not any(claim.controls or claim.row.has_controls for claim in table):
        return checks, notices
    checks.append(detectable := _detectable(claims, table))
    gains = [row.difference for row in claims.row if row.difference]
    if detectable.computed and gains and max(map(float, gains)) < detectable.computed:
        message = f"{detectable.reason} The largest published gain is {max(gains, key=float)}."
        notices.append(Notice("underpowered", message))
    return checks, notices


def _detectable(claims: Claims, table: Sequence[Claim]) -> Check:
    """Where no set of layers is truly better, the controls' spread is this test set's noise."""
    variances = [
        float(claim.row.control_sd) ** 2
        * (1 + 1 / m)
        * (1 if claims.protocol.sd == "sample" else m / (m - 1))
        for claim in table
        if claim.row.control_sd and (m := claim.controls or 0) > 1
    ]
    test = min(claim.test for claim in table)
    if not variances or test < 2:
        return unchecked("design/detectable", None, "It needs the controls' SD, or a bundle.")
    gain = float(f"{detectable_gain(math.sqrt(np.mean(variances)), test - 1):.2g}")
    unit = " points" if claims.unit == "percent" else ""
    reason = (
        "Going by the controls' spread, this test set finds an accuracy gain of about "
        f"{gain:g}{unit} with 80% power."
    )
    return unchecked("design/detectable", None, reason, gain)
