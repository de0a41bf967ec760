"""Checks of a study's set-up, and what its design could show at best."""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from wazn.audit.claims.ledger import decided, unchecked
from wazn.audit.claims.schema import Claims, SuccessRule
from wazn.audit.inference.comparison import ALPHA, detectable_gain
from wazn.reports.findings import Check, Notice

_SIMULATIONS = 400_000


def check_set_up(claims: Claims) -> Iterator[Check]:
    """The split sizes, the listed layers and the LoRA parameter count."""
    data = claims.data
    if data.items and data.train:
        total = data.train + (data.dev or 0) + data.test
        reason = f"The splits add up to {total:,}."
        if data.dev is None and total < data.items:
            yield unchecked("split-sizes", data.items, "It needs data.dev.")
        else:
            yield decided("split-sizes", data.items, total, total == data.items, reason)
    for row in claims.row:
        depth = claims.described(row.model).layers
        groups = [group for group in (row.layers, *(row.control_layers or ())) if group is not None]
        if groups:
            fits = all(
                len(set(group)) == len(group) == row.k and max(group) < (depth or math.inf)
                for group in groups
            )
            within = f" below {depth}" if depth else ""
            reason = (
                f"The listed groups {'are' if fits else 'are not'} {row.k} distinct layers{within}."
            )
            yield decided(f"{row.id}/layers", ", ".join(map(str, groups[0])), None, fits, reason)
    if claims.lora and claims.lora.parameters:
        name, lora = "lora-parameters", claims.lora
        count = claims.described(lora.model).adapter_parameters(
            len(set(lora.layers)), lora.modules, lora.rank
        )
        if count is None:
            reason = "It needs the model's width, heads and, for an MLP module, mlp_width."
            yield unchecked(name, claims.lora.parameters, reason)
        else:
            reason = "Layers × rank × the sum of the modules' input and output widths."
            yield decided(
                name, claims.lora.parameters, count, count == claims.lora.parameters, reason
            )


def check_design(claims: Claims) -> tuple[list[Check], list[Notice]]:
    """The smallest p, the success rule's error rate and the detectable gain.

    These are limits of the design, so they fail only where the paper prints a figure beyond them.
    """
    checks, notices = [], []
    floors = {row.id: Fraction(1, m + 1) for row in claims.row if (m := claims.control_count(row))}
    for row in claims.row:
        if row.p and (floor := floors.get(row.id)) and not row.p.meets(floor, Fraction(1)):
            reason = f"A rank among these controls can't give a p below {floor} or above 1."
            checks.append(decided(f"{row.id}/p", row.p, float(floor), False, reason))
        elif row.p and floor and row.wins:
            p = 1 - row.wins[0] * floor
            checks.append(
                decided(f"{row.id}/p", row.p, float(p), row.p.meets(p), f"Its rank gives {p}.")
            )
        elif row.p:
            checks.append(unchecked(f"{row.id}/p", row.p, "It needs the row's wins."))
    if floors:
        floor, rows = min(floors.values()), len(claims.row)
        adjusted = min(1.0, float(rows * floor))  # Holm multiplies the smallest p by the rows
        best = f"Beating every control gives p = {floor} at best"
        after = f"{best}, and {adjusted:.3g} after Holm's correction over {rows} rows."
        checks.append(unchecked("design/smallest-p", None, f"{best}.", float(floor)))
        checks.append(unchecked("design/smallest-p-holm", None, after, adjusted))
        if adjusted > ALPHA:
            notices.append(Notice("too-few-controls", f"{after} No result could be significant."))
    if rule := claims.success_rule:
        name, rate = "design/false-positive-rate", false_positive_rate(rule)
        reason = f"With no effect at all, the declared rule is met {rate:.0%} of the time."
        computed = round(claims.scale * rate, 1 if claims.scale > 1 else 3)
        if figure := rule.false_positive_rate:
            holds = figure.meets(claims.scale * (rate - 0.003), claims.scale * (rate + 0.003))
            checks.append(decided(name, figure, computed, holds, reason))
        else:
            checks.append(unchecked(name, None, reason, computed))
        if rate > 2 * ALPHA:
            notices.append(Notice("lenient-success-rule", reason))
    checks.append(detectable := _detectable(claims))
    gains = [float(row.difference) for row in claims.row if row.difference]
    if detectable.computed and gains and max(gains) < detectable.computed:
        message = f"{detectable.reason} The largest published gain is {max(gains):g}."
        notices.append(Notice("underpowered", message))
    return checks, notices


def false_positive_rate(rule: SuccessRule) -> float:
    """How often the rule is met when the selected and the controls are one normal population."""
    if not rule.above_mean:
        return max(0, rule.controls + 1 - rule.beats) / (rule.controls + 1)
    # Each of a draw's scores plays the selected in turn.
    draws = max(2_000, _SIMULATIONS // (rule.controls + 1))
    scores = np.sort(np.random.default_rng(0).standard_normal((draws, rule.controls + 1)))
    above = scores > scores.mean(axis=1, keepdims=True)
    return float(above[:, rule.beats :].sum() / above.size)


def _detectable(claims: Claims) -> Check:
    """Where no group is truly better, the controls' spread is the noise of this test set."""
    variances = [
        float(row.control_sd) ** 2
        * (1 + 1 / m)
        * (1 if claims.protocol.sd == "sample" else m / (m - 1))
        for row in claims.row
        if row.control_sd and (m := claims.control_count(row) or 0) > 1
    ]
    if not variances or claims.data.test < 2:
        return unchecked("design/detectable", None, "It needs the controls' SD, or a bundle.")
    gain = float(f"{detectable_gain(math.sqrt(np.mean(variances)), claims.data.test - 1):.2g}")
    unit = " points" if claims.unit == "percent" else ""
    reason = (
        "Going by the controls' spread, this test set finds an accuracy gain of about "
        f"{gain:g}{unit} with 80% power."
    )
    return unchecked("design/detectable", None, reason, gain)
