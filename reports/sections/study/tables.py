"""The study's tables."""

from collections.abc import Callable
from typing import Any

from wazn.packages.report.findings import Behaviour, Findings, Score
from wazn.reports.names import Names
from wazn.reports.render.tables import ReportTable, Spec, tabulate
from wazn.reports.sections.layer_axis import band_at, layer_runs, peak_of
from wazn.reports.sections.study.models import models_table
from wazn.reports.sections.study.sentences import prompt_name
from wazn.reports.wording import p_value, percent, percent_span

_STATES = ("intact", "erased", "control")
_MEASURES = {
    "strict": "strict, %",
    "letters": "letters only, %",
    "lenient": "lenient, %",
    "first_token_correct": "first token, %",
    "expected_logprob": "log-probability",
    "word_tokens": "tokens a word",
}
_QUESTION: list[Spec[Any]] = [
    ("Prompt", lambda row: prompt_name(row[0].kind, row[0].target), str),
    ("Roots", lambda row: row[0].lexicality, str),
    ("Label", lambda row: row[0].target, str),
    ("Site", lambda row: row[0].site, str),
    ("Layer", lambda row: row[1].layer, str),
    ("Macro-F1", lambda row: row[1].score.macro_f1, percent),
    ("95% interval", lambda row: row[1].score.macro_f1_interval, percent_span),
    ("p chance", lambda row: row[1].p_chance, p_value),
]
_CONTEXT: list[Spec[Any]] = [
    ("Chance", lambda row: row[1].chance_macro_f1, percent),
    ("Text", lambda row: row[0].text_macro_f1, percent),
    ("Classes", lambda row: row[0].classes, str),
    ("Held out", lambda row: row[0].held_out, str),
]


def tables(found: Findings, names: Names) -> list[ReportTable]:
    question = [*_model(names, lambda row: row[0].bundle), *_QUESTION]
    peaks = [(curve, curve.points[curve.peak_layer]) for curve in found.curves]
    points = [(curve, point) for curve in found.curves for point in curve.points]
    overall = [row for row in found.behaviour if not row.pattern]
    by_pattern = [row for row in found.behaviour if row.pattern]
    return [
        models_table(found, names),
        tabulate(
            "peaks", "Each label at its best layer",
            "The layer is chosen on dev and scored on test. Text is the score of the text alone, "
            "with no model. The peak is the layers that can't be told from the best on test.",
            peaks, *question, *_CONTEXT,
            ("Peak", lambda row: (p := peak_of(found, row[0])) and layer_runs(p.layers), str),
            brief=("Model", "Prompt", "Roots", "Label", "Site", "Layer", "Macro-F1", "Text"),
        ),
        tabulate(
            "curves", "Each label at every layer", "",
            points, *question, *_CONTEXT,
            ("95% band", lambda row: band_at(found, row[0], row[1].layer), percent_span),
            place="file",
        ),
        tabulate(
            "follow-ups", "Non-linear probes where the linear one is at chance",
            "A perceptron with one hidden layer, on up to four such layers. p is not adjusted.",
            [(curve, point) for curve in found.curves for point in curve.follow_ups], *question,
        ),
        _subspaces(found, names),
        _behaviour("behaviour", "Answers and tokens", overall, names),
        _behaviour("behaviour-by-pattern", "Answers by pattern", by_pattern, names),
    ]  # fmt: skip


def _model(names: Names, bundle: Callable[[Any], str] = lambda row: row.bundle) -> list[Spec[Any]]:
    return [("Bundle", bundle, None), ("Model", lambda row: names.model(bundle(row)), str)]


def _subspaces(found: Findings, names: Names) -> ReportTable:
    def erasure(label: str, state: str) -> Spec[Any]:
        def get(row: Any) -> float:
            score: Score = getattr(getattr(row, label), state)
            return score.macro_f1

        return f"{label.title()} macro-F1, {state}", get, percent

    return tabulate(
        "subspaces", "The root and pattern subspaces", "", found.entanglement,
        *_model(names),
        ("Site", lambda row: row.site, str),
        ("Layer", lambda row: row.layer, str),
        ("Smallest angle", lambda row: min(row.angles), "{:.1f}°".format),
        ("Overlap", lambda row: row.overlap, "{:.3f}".format),
        ("Null", lambda row: row.null_interval, "{0[0]:.3f} to {0[1]:.3f}".format),
        ("p above", lambda row: row.p_above, p_value),
        ("p below", lambda row: row.p_below, p_value),
        *(erasure(label, state) for label in ("root", "pattern") for state in _STATES),
        place="file",
    )  # fmt: skip


def _behaviour(name: str, title: str, rows: list[Behaviour], names: Names) -> ReportTable:
    def scaled(row: Behaviour, value: float) -> float:
        return 100 * value if _MEASURES[row.measure].endswith("%") else value

    def scaled_interval(row: Behaviour) -> tuple[float, ...]:
        return tuple(scaled(row, end) for end in row.interval)

    return tabulate(
        name, title,
        "Strict: the first line is the word, vowels included. Lenient: its letters occur anywhere. "
        "Differences are taken within patterns.",
        rows,
        *_model(names),
        ("Prompt", lambda row: "word alone" if row.kind == "word" else row.kind, str),
        ("Measure", lambda row: _MEASURES[row.measure], str),
        ("Roots", lambda row: row.lexicality, str),
        ("Pattern", lambda row: row.pattern, str),
        ("Items", lambda row: row.items, "{:,}".format),
        ("Mean", lambda row: scaled(row, row.value), "{:.1f}".format),
        ("95% interval", scaled_interval, "{0[0]:.1f} to {0[1]:.1f}".format),
    )  # fmt: skip
