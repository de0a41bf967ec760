"""Does the model prefer the good sentence?"""

from collections.abc import Callable, Sequence
from typing import Any

from wazn.packages.report.findings import Contrast, ContrastVerdict, Findings, Verdict
from wazn.packages.report.findings.scoring import PREFERENCE, BlindRule, Preference
from wazn.reports.names import Names
from wazn.reports.render.tables import ReportTable, Spec, stacked, tabulate
from wazn.reports.section import PAGE, Answer, Chart, Section, legend_below
from wazn.reports.sections.dots import draw_dots
from wazn.reports.sections.verdicts import TONES
from wazn.reports.wording import (
    counted,
    listed,
    p_value,
    percent,
    percent_span,
    points,
    span,
    thousands,
)

_RULES = {
    "chance": "chance",
    "shorter": "always choosing the shorter sentence",
    "no-context": "its preference with no context",
    "taste": "its taste for one form",
}
_PAIR_COLUMNS = (
    *("good", "bad", "good_logprob", "bad_logprob"),
    *("condition", "group", "good_alone", "bad_alone"),
)
_ALL = "all pairs"
_MOST_DRAWN = 80
_INTRODUCTION = (
    "A pair is right if the model finds its good sentence likelier than its bad one. For "
    "“supported”, the model must beat chance and three rules that know no grammar. Shorter always "
    "picks the shorter sentence. No context is the model's own choice between the differing words "
    "alone. Taste is what it would score if it picked each form as often as it does, but with no "
    "regard to which is right."
)
_LIMITS = (
    "A verdict holds for sentences like these. It doesn't show how the model tells them apart.",
    "A masked model's score is not a probability of the sentence, so compare models by their "
    "accuracy and not by their scores.",
)


def section(found: Findings, names: Names) -> Section | None:
    if not (rows := found.preferences):
        return None
    contrasts = [row for row in found.contrasts if row.target == PREFERENCE]
    answers = [_answer(row, rows, names) for row in rows if row.condition is None]
    answers += [_contrast(row, names, found.settings["margin"]) for row in contrasts]
    every_pair = stacked("pairs", "Every pair", found.scored_pairs, _PAIR_COLUMNS)
    return Section(
        "Does the model prefer the good sentence?",
        answers,
        _INTRODUCTION,
        _LIMITS,
        [_conditions(rows, names), _leads(rows, names), every_pair],
        [_chart(rows, names)] if len(rows) <= _MOST_DRAWN else [],
    )


def _answer(row: Preference, rows: Sequence[Preference], names: Names) -> Answer:
    headline = (
        f"{names.model(row.bundle)} prefers the good sentence in {percent(row.accuracy)}% of "
        f"{counted(row.pairs, 'pair')}."
    )
    rule = max(row.baselines, key=lambda rule: rule.accuracy)
    detail = (
        f"The 95% interval is {percent_span(row.interval)}. The best rule without grammar is "
        f"{_RULES.get(rule.name, rule.name)}, at {percent(rule.accuracy)}%, and the model's lead "
        f"over it is {points(rule.lead)} points ({span(rule.interval)})."
    )
    if row.verdict == Verdict.UNTESTABLE:
        detail += (
            " Even a perfect model could not pass on these pairs: there are too few groups, or the "
            "same form is nearly always the right one. Add pairs in which the other form is right."
        )
    if row.ties:
        detail += f" It finds no difference in {counted(row.ties, 'pair')}, counted as wrong."
    conditions = [r for r in rows if r.bundle == row.bundle and r.condition is not None]
    if len(conditions) > 1:
        passed = sum(r.verdict == Verdict.SUPPORTED for r in conditions)
        detail += f" Of {len(conditions)} conditions, it is supported in {passed}."
    return Answer(headline, detail, TONES.get(row.verdict, "unsure"), row.verdict.replace("-", " "))


def _contrast(row: Contrast, names: Names, margin: float) -> Answer:
    a, b = names.model(row.a), names.model(row.b)
    detail = (
        f"On the same pairs, the difference is {points(row.gain.delta)} points (95% interval "
        f"{span(row.gain.interval)})."
    )
    if row.verdict == ContrastVerdict.INCONCLUSIVE:
        return Answer(f"These pairs can't tell {a} from {b}.", detail, "unsure", row.verdict)
    if row.verdict == ContrastVerdict.EQUIVALENT:
        headline = f"{a} and {b} differ by less than {100 * margin:g} points."
        return Answer(headline, detail, "no", row.verdict)
    return Answer(f"{a} is {row.verdict} than {b}.", detail, "yes", row.verdict)


def _about(rows: Sequence[Preference], names: Names) -> list[Spec[Preference]]:
    several = len({row.bundle for row in rows}) > 1
    return [
        ("Bundle", lambda row: row.bundle, None),
        ("Model", lambda row: names.model(row.bundle), str if several else None),
        ("Condition", lambda row: row.condition or _ALL, str),
    ]


def _conditions(rows: Sequence[Preference], names: Names) -> ReportTable:
    def accuracy_of(name: str) -> Callable[[Preference], float | None]:
        return lambda row: next((r.accuracy for r in row.baselines if r.name == name), None)

    rules = {"Shorter": "shorter", "No context": "no-context", "Taste": "taste"}
    return tabulate(
        "preferences", "Accuracy by condition",
        "In percent. p Holm is for the weakest of the model's four leads, and allows for the "
        "number of rows. Untestable means that even a perfect model could not pass.",
        rows,
        *_about(rows, names),
        ("Pairs", lambda row: row.pairs, thousands),
        ("Groups", lambda row: row.groups, None),
        ("Accuracy", lambda row: row.accuracy, percent),
        ("95% interval", lambda row: row.interval, percent_span),
        *((heading, accuracy_of(name), percent) for heading, name in rules.items()),
        ("p Holm", lambda row: row.p_holm, p_value),
        ("Verdict", lambda row: row.verdict, str),
        place="open",
        brief=("Model", "Condition", "Pairs", "Accuracy", "95% interval", *rules, "Verdict"),
    )  # fmt: skip


def _leads(rows: Sequence[Preference], names: Names) -> ReportTable:
    def of_row(spec: Spec[Preference]) -> Spec[tuple[Preference, BlindRule]]:
        return spec[0], lambda both: spec[1](both[0]), spec[2]

    return tabulate(
        "preference-leads", "The model's lead over each rule", "In points.",
        [(row, rule) for row in rows for rule in row.baselines],
        *map(of_row, _about(rows, names)),
        ("Rule", lambda both: both[1].name, str),
        ("Lead", lambda both: both[1].lead, points),
        ("95% interval", lambda both: both[1].interval, span),
        ("p", lambda both: both[1].p, p_value),
    )  # fmt: skip


def _chart(rows: Sequence[Preference], names: Names) -> Chart:
    series: dict[str, dict[str, Any]] = {}
    for row in rows:
        estimates = series.setdefault(names.model(row.bundle), {})
        estimates[row.condition or _ALL] = row.accuracy, row.interval

    def draw(figure: Any) -> None:
        draw_dots(figure.subplots(), series, 0.5, "Good sentence preferred (%)", scale=100)
        legend_below(figure, 4)

    count = len({row.condition for row in rows})
    height = 1.0 + count * (0.12 + 0.07 * len(series))
    caption = f"Accuracy of {listed(series)}, with 95% intervals. The dotted line is chance."
    return Chart("preferences", caption, (PAGE, height), draw)
