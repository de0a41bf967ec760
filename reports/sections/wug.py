"""Does agreement follow the pattern of a noun that the model has never seen?"""

from collections.abc import Sequence
from typing import Any

from wazn.packages.report.findings import Findings, Interval, Verdict
from wazn.packages.report.findings.scoring import WugResult
from wazn.reports.names import Names
from wazn.reports.render.tables import ReportTable, Spec, stacked, tabulate
from wazn.reports.section import PAGE, Answer, Chart, Section, legend_below
from wazn.reports.sections.dots import draw_dots
from wazn.reports.wording import listed, p_value, percent

_INTRODUCTION = (
    "A plural of things takes feminine singular agreement. Each figure says how far a plural "
    "pattern, filled with an invented root, moves the model towards the feminine: by +1, the odds "
    "of the feminine are 2.7 times as high. A pattern is supported only if it beats both a "
    "masculine singular and its own letters in other orders. The suffix ات is a positive control."
)
_LIMITS = (
    "A shift towards the feminine needn't be a preference for it. A table gives both.",
    "The intervals allow for the choice of roots, but hold for these frames only.",
    "A supported pattern shows that the order of its letters counts. The cue may still be a part "
    "of the pattern, such as one of the model's tokens.",
)
_WORD_COLUMNS = ("surface", "form", "pattern", "lexicality", "group", "frame", "feminine_odds")


def section(found: Findings, names: Names) -> Section | None:
    if not (rows := found.wug):
        return None
    by_model: dict[str, list[WugResult]] = {}
    for row in rows:
        by_model.setdefault(names.model(row.bundle), []).append(row)
    about: list[Spec[WugResult]] = [
        ("Bundle", lambda row: row.bundle, None),
        ("Model", lambda row: names.model(row.bundle), str if len(by_model) > 1 else None),
        ("Pattern", lambda row: row.pattern, str),
    ]
    every_word = stacked("wug-words", "Every word in every frame", found.scored_wug, _WORD_COLUMNS)
    return Section(
        "Does agreement follow the pattern of a new word?",
        [_answer(model, results) for model, results in by_model.items()],
        _INTRODUCTION,
        _LIMITS,
        [_patterns(rows, about), _details(rows, about), every_word],
        [_chart(by_model)],
    )


def _odds(value: float) -> str:
    return f"{round(value, 2) + 0.0:+.2f}".replace("-", "−")


def _odds_span(interval: Interval) -> str:
    return " to ".join(map(_odds, interval))


def _answer(model: str, rows: Sequence[WugResult]) -> Answer:
    if all(row.verdict == Verdict.UNTESTABLE for row in rows):
        return Answer(
            f"{model} can't take this test.",
            "It shows no clear agreement with the suffix ات on invented roots, or none with real "
            "plurals, so its answers on the other patterns would mean nothing.",
            "unsure",
            Verdict.UNTESTABLE,
        )
    broken = [row for row in rows if not row.is_control]
    passed = [row.pattern for row in broken if row.verdict == Verdict.SUPPORTED]
    failed = [row.pattern for row in broken if row.verdict == Verdict.NOT_SUPPORTED]
    sentences = ["It passes the positive control."]
    if passed:
        sentences.append(f"It is supported for {listed(passed)}.")
    if failed:
        sentences.append(
            f"It is not supported for {listed(failed)}, where a control does about as well."
        )
    return Answer(
        f"{model}: agreement follows {len(passed)} of {len(broken)} broken plural patterns.",
        " ".join(sentences),
        "yes" if passed else "no" if len(failed) == len(broken) else "unsure",
    )


def _patterns(rows: Sequence[WugResult], about: Sequence[Spec[WugResult]]) -> ReportTable:
    return tabulate(
        "wug", "The plural's lead, by pattern",
        "In log-odds of the feminine. Same start is the lead over the scrambles that keep the "
        "plural's first letter, and Real nouns that of real plurals over their singulars. p Holm "
        "is for the weakest lead on invented roots, and allows for the number of rows.",
        rows,
        *about,
        ("Over singular", lambda row: row.over_singular, _odds),
        ("Over singular interval", lambda row: row.over_singular_interval, None),
        ("Over scrambled", lambda row: row.over_scrambled, _odds),
        ("95% interval", lambda row: row.over_scrambled_interval, _odds_span),
        ("Same start", lambda row: row.over_same_start, _odds),
        ("Same start interval", lambda row: row.over_same_start_interval, None),
        ("Real nouns", lambda row: row.real_over_singular, _odds),
        ("Real nouns interval", lambda row: row.real_over_singular_interval, None),
        ("p Holm", lambda row: row.p_holm, p_value),
        ("Verdict", lambda row: row.verdict, str),
        place="open",
        brief=(
            "Model", "Pattern", "Over singular", "Over scrambled", "95% interval", "Same start",
            "Real nouns", "Verdict",
        ),
    )  # fmt: skip


def _details(rows: Sequence[WugResult], about: Sequence[Spec[WugResult]]) -> ReportTable:
    def share(form: str) -> Spec[WugResult]:
        return f"With the {form}", lambda row: row.feminine_shares.get(form), percent

    def lead(frame: str) -> Spec[WugResult]:
        return frame.capitalize(), lambda row: row.over_scrambled_by_frame.get(frame), _odds

    forms = dict.fromkeys(form for row in rows for form in row.feminine_shares)
    frames = dict.fromkeys(frame for row in rows for frame in row.over_scrambled_by_frame)
    return tabulate(
        "wug-details", "The choices, and the lead in each frame",
        "First, how often the feminine is preferred with each form of an invented noun, in "
        "percent. Then the plural's lead over its scrambles in each frame, in log-odds.",
        rows, *about, *map(share, forms), *map(lead, frames),
    )  # fmt: skip


def _chart(by_model: dict[str, list[WugResult]]) -> Chart:
    def draw(figure: Any) -> None:
        panels = figure.subplots(1, 2, sharex=True, sharey=True)
        controls = {"over_singular": "its singular", "over_scrambled": "its scrambles"}
        for axes, (field, name) in zip(panels, controls.items(), strict=True):
            series = {
                model: {
                    row.pattern: (getattr(row, field), getattr(row, f"{field}_interval"))
                    for row in rows
                }
                for model, rows in by_model.items()
            }
            draw_dots(axes, series, 0, f"Lead over {name} (log-odds)")
        legend_below(figure, 4)

    caption = "How far each plural pattern moves agreement to the feminine, with 95% intervals."
    return Chart("wug", caption, (PAGE, 1.9 + 0.3 * len(by_model)), draw)
