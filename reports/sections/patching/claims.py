"""What the sections on interventions share."""

from collections.abc import Callable, Sequence
from typing import Any

from wazn.packages.report.findings import ALPHA, Findings
from wazn.packages.report.findings.patching import Measured, PatchTest, Testability
from wazn.reports.names import Names
from wazn.reports.render.tables import ReportTable, Spec, tabulate
from wazn.reports.section import Answer
from wazn.reports.sections.verdicts import TONES
from wazn.reports.wording import counted, p_value, percent, points

SUBJECTS = {
    "root": "the root",
    "pattern": "the pattern",
    "radical1": "the first radical",
    "radical2": "the second radical",
    "radical3": "the third radical",
}
CHOSEN_ON_DEV = (
    "Each layer was chosen on dev and tested once, on other words. The verdicts allow for all the "
    "claims about interventions in this report (Holm's correction)."
)
EARLIER_METHOD = ", by a method that lacked a control and can't be relied on"

Unit = Callable[[float], str]


def signed(value: float) -> str:
    """A log-probability, or a logit difference."""
    return f"{round(value, 2) + 0.0:+.2f}".replace("-", "−")


def between(unit: Unit) -> Callable[[tuple[float, float]], str]:
    return lambda interval: " to ".join(map(unit, interval))


def quoted(figure: Measured, unit: Unit = points, name: str = " points") -> str:
    """`+12.0 points (95% interval +8.1 to +15.9)`."""
    return f"{unit(figure.value)}{name} (95% interval {between(unit)(figure.interval)})"


def claims_of(found: Findings, question: str) -> list[PatchTest]:
    return [claim for claim in found.patching_tests if claim.question == question]


def answer_of(claim: PatchTest, headline: str, detail: str, unit: Unit = points) -> Answer:
    """`detail` gives the claim's own figure. The real roots' and any doubt follow it."""
    if real := claim.on_real_roots:
        detail += f" On real roots that is {unit(real.value)} ({between(unit)(real.interval)})."
    if claim.verdict == "inconclusive" and claim.p <= ALPHA:
        detail += " Taken alone this would count, but not among so many claims."
    verdict = claim.verdict.replace("-", " ")
    return Answer(headline, detail, TONES.get(claim.verdict, "unsure"), verdict)


def accuracies(row: Testability) -> str:
    """A sentence on how often the unpatched model is right."""
    shares = f"{percent(row.accuracy)}% of the choices"
    if row.base_accuracy is not None and row.source_accuracy is not None:
        shares = (
            f"{percent(row.base_accuracy)}% of the bases and {percent(row.source_accuracy)}% of "
            "the sources"
        )
    return (
        f"Unpatched, it prefers the right answer in {shares} ({counted(row.items, 'pair')} in "
        f"{counted(row.groups, 'group')})."
    )


def why_untestable(row: Testability) -> str:
    """What the unpatched model fails to do."""
    if row.p > ALPHA or row.gap is None:
        cause = f"Its answer doesn't reliably follow the prompt (p = {p_value(row.p)})."
    else:
        cause = (
            "The logit difference that a patch should restore is too small or too uncertain to "
            f"divide by: {quoted(row.gap, signed, '')}."
        )
    return f"{accuracies(row)} {cause}"


def model_columns(found: Findings, names: Names) -> list[Spec[Any]]:
    several = len(found.bundles) > 1
    return [
        ("Bundle", lambda row: row.bundle, None),
        ("Model", lambda row: names.model(row.bundle) if several else None, str),
    ]


def measured_columns(
    heading: str, get: Callable[..., Measured | None], unit: Unit, interval: str | None = None
) -> list[Spec[Any]]:
    """A figure and its interval. Unless that has a heading of its own, only files hold it."""
    return [
        (heading, lambda row: (figure := get(row)) and figure.value, unit),
        (
            interval or f"{heading} interval",
            lambda row: (figure := get(row)) and figure.interval,
            between(unit) if interval else None,
        ),
    ]


def claims_table(
    name: str, claims: Sequence[PatchTest], found: Findings, names: Names, unit: Unit = points
) -> ReportTable:
    return tabulate(
        name, "The claims", CHOSEN_ON_DEV, claims,
        *model_columns(found, names),
        ("Name", lambda row: row.name, str),
        ("Across patterns", lambda row: row.across or None, lambda _: "yes"),
        ("Layer", lambda row: row.layer, str),
        *measured_columns("Effect", lambda row: row.effect, unit, "95% interval"),
        *measured_columns("Over third slot", lambda row: row.over_third_slot, unit),
        *measured_columns("Over third letter", lambda row: row.over_third_letter, unit),
        *measured_columns("Later loss", lambda row: row.later_loss, unit),
        *measured_columns("Over length", lambda row: row.over_length, unit),
        *measured_columns("Whole state", lambda row: row.whole_state, unit),
        *measured_columns("Whole over length", lambda row: row.whole_over_length, unit),
        *measured_columns("Restored", lambda row: row.restored, unit),
        *measured_columns("On real roots", lambda row: row.on_real_roots, unit),
        ("p", lambda row: row.effect and row.p, None),
        ("p Holm", lambda row: row.effect and row.p_holm, p_value),
        ("Verdict", lambda row: row.verdict, str),
    )  # fmt: skip
