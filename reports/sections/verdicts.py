"""What the sections that judge a gain share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from wazn.packages.report.findings import (
    BeyondText,
    Comparison,
    Findings,
    Gain,
    Nearby,
    Score,
    Verdict,
)
from wazn.reports.inconclusive import weaknesses, why_inconclusive
from wazn.reports.names import Names
from wazn.reports.render.tables import Spec
from wazn.reports.section import Answer, Tone
from wazn.reports.wording import counted, listed, p_value, percent, points, span

TONES: dict[str, Tone] = {"supported": "yes", "not-supported": "no", "inconclusive": "unsure"}

GAIN_COLUMNS: list[Spec[Any]] = [
    ("Δ", lambda row: row.gain.delta, points),
    ("95% interval", lambda row: row.gain.interval, span),
    ("p swap", lambda row: row.gain.p_swap, None),
    ("p Holm", lambda row: row.p_holm, p_value),
    ("Detectable", lambda row: row.gain.detectable, percent),
    ("Verdict", lambda row: row.verdict, str),
]
GAIN_NOTE = (
    "p Holm is the chance of so large a gain if there were none, allowing for the number of tests. "
    "A gain is supported when that is 0.025 or less. Detectable is the smallest true gain that "
    "this test set would show four times in five."
)


class Metric(NamedTuple):
    """What a report's leads are in. With `pooled` classes there is nothing but accuracy."""

    name: str
    pooled: bool

    def of(self, score: Score) -> float:
        return score.accuracy if self.name == "accuracy" else score.macro_f1

    def of_controls(self, row: Comparison) -> float:
        return row.controls.mean_accuracy if self.name == "accuracy" else row.controls.mean_macro_f1


def metric_of(found: Findings) -> Metric:
    name = "accuracy" if found.settings.get("metric") == "accuracy" else "macro-F1"
    return Metric(name, bool(found.settings.get("correctness")))


def verdict_answer(
    row: BeyondText | Comparison, label: str, finding: str, scores: str, names: Names, margin: float
) -> Answer:
    """`scores` gives the two scores whose difference was judged."""
    gain, ruled_out = row.gain, f"gain of {100 * margin:g} points or more"
    if row.verdict is Verdict.SUPPORTED:
        new = [f"{unit}s" for unit in names.held_out(row)]
        ending = (
            f"The gain holds on new {listed(new)}."
            if new
            else "That is more than luck would explain."
        )
        finding += mostly_in(gain)
    elif row.verdict is Verdict.NOT_SUPPORTED:
        ending = f"A {ruled_out} is ruled out."
    elif gain.interval[1] < margin and (open_at := _still_open(row.nearby, margin)):
        ending = (
            f"Under the next {open_at.penalty} penalty the interval is {span(open_at.interval)}, "
            f"so a {ruled_out} is not ruled out."
        )
    else:
        ending = why_inconclusive(gain, margin)
    if row.verdict is Verdict.INCONCLUSIVE and gain.delta < gain.detectable:
        ending += f" This test set can detect a gain of {percent(gain.detectable)} points."
    difference = f"a difference of {points(gain.delta)} points (95% interval {span(gain.interval)})"
    is_weak = gain.limits and row.verdict is Verdict.INCONCLUSIVE
    return Answer(
        f"{names.task(row)}: {finding}.{names.left_out(row)}",
        f"{scores}: {difference}. {ending}",
        TONES[row.verdict],
        f"{label}: {row.verdict.replace('-', ' ')}",
        weaknesses(gain.limits) if gain.limits and is_weak else "",
    )


def mostly_in(gain: Gain) -> str:
    """What follows a finding whose gain lies in one thin class."""
    thin = gain.limits.thin_classes if gain.limits else []
    largest = max(thin, key=lambda each: each.share_of_gain, default=None)
    if largest is None or largest.share_of_gain <= 0.5:
        return ""
    return f", mostly in the one class {largest.label} ({counted(largest.items, 'test item')})"


def _still_open(nearby: Sequence[Nearby], margin: float) -> Nearby | None:
    return next((other for other in nearby if other.interval[1] >= margin), None)
