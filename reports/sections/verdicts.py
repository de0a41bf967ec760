"""What the sections that judge a gain share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from wazn.packages.report.findings import BeyondText, Comparison, Findings, Score
from wazn.reports.inconclusive import weaknesses, why_inconclusive
from wazn.reports.render.tables import Spec
from wazn.reports.section import Answer, Tone
from wazn.reports.wording import listed, p_value, percent, points, span

TONES: dict[str, Tone] = {"supported": "yes", "not-supported": "no", "inconclusive": "unsure"}

GAIN_COLUMNS: list[Spec[Any]] = [
    ("Δ", lambda row: row.gain.delta, points),
    ("95% interval", lambda row: row.gain.interval, span),
    ("p swap", lambda row: row.gain.p_swap, p_value),
    ("p Holm", lambda row: row.p_holm, p_value),
    ("Detectable", lambda row: row.gain.detectable, percent),
    ("Verdict", lambda row: row.verdict, str),
]
GAIN_NOTE = (
    "p swap is the chance of so large a gain if there were none, and p Holm allows for the number "
    "of tests. Detectable is the smallest true gain that this test set would probably show."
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
    row: BeyondText | Comparison,
    label: str,
    headline: str,
    scores: str,
    held_out: Sequence[str],
    margin: float,
) -> Answer:
    """`scores` gives the two scores whose difference was judged."""
    gain = row.gain
    if row.verdict == "supported":
        new = f"new {listed(f'{unit}s' for unit in held_out)}" if held_out else ""
        ending = f"The gain holds on {new}." if new else "That is more than luck would explain."
    elif row.verdict == "not-supported":
        ending = f"A gain of {100 * margin:g} points or more is ruled out."
    else:
        ending = why_inconclusive(gain, margin)
    ending += f" This test set can detect a gain of {percent(gain.detectable)} points."
    difference = f"a difference of {points(gain.delta)} points (95% interval {span(gain.interval)})"
    verdict = f"{label}: {row.verdict.replace('-', ' ')}"
    cause = weaknesses(gain.limits) if gain.limits and row.verdict == "inconclusive" else ""
    return Answer(headline, f"{scores}: {difference}. {ending}", TONES[row.verdict], verdict, cause)
