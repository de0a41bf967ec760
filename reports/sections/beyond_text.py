"""Does the model add anything to the spelling?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from wazn.packages.report.findings import About, BeyondText, Findings, Verdict
from wazn.reports.names import Names, of_task
from wazn.reports.render.tables import ReportTable, tabulate
from wazn.reports.section import Answer, Section, draw_curve, legend_below, line_style
from wazn.reports.sections.layer_axis import charts_by_target, label_layers
from wazn.reports.sections.verdicts import GAIN_COLUMNS, GAIN_NOTE, verdict_answer
from wazn.reports.wording import (
    bit_span,
    bits,
    layer_list,
    percent,
    points,
    span,
    thousands,
)

BASELINES = {
    "majority": "the commonest class",
    "surface-text": "the word's spelling",
    "context-text": "the spelling of the word and its neighbours",
    "prompt-text": "the whole text of the prompt",
}


def section(found: Findings, names: Names) -> Section | None:
    if not found.baselines:
        return None
    margin = found.settings["margin"]
    answers = [_answer(found, row, names, margin) for row in found.beyond_text]
    caption = "What each layer adds to the text alone, with its 95% interval."
    tasks = [task for task in names.tasks if of_task(found.beyond_text_by_layer, task)]
    return Section(
        "Does the model add anything to the spelling?",
        answers or [Answer("This report has no such test.")],
        "Much of a word's grammar shows in its letters, so a probe may only be reading those. One "
        "probe gets the text alone, with no model. Another gets the text and the K layers that "
        "were best on dev. Δ is the second's gain over the first.",
        [
            "A gain may come from knowing the word, and not only from knowing its morphology. No "
            "gain means that this probe found nothing in the layers that the text doesn't give.",
            "The text's probe is linear in the letters' sequences, places and counts. A network "
            "may combine letters in other ways without having learnt anything, so contrast the "
            "model with its twin from `wazn build --untrained`.",
        ],
        [_gains(found, names), _baselines(found, names), _by_layer(found, names)],
        charts_by_target("beyond-text", caption, tasks, partial(_draw, found, names)),
    )


def _answer(found: Findings, row: BeyondText, names: Names, margin: float) -> Answer:
    layers, text = names.chosen(row, row.layers), BASELINES.get(row.baseline, "the text")
    add = "adds" if row.k == 1 else "add"
    finding = {
        "supported": f"{layers} {add} to {text}",
        "not-supported": f"{layers} {add} little or nothing to {text}",
        "inconclusive": f"the test set can't tell whether {layers} {add} to {text}",
    }[row.verdict]
    scores = (
        f"Together they score {percent(row.score.macro_f1)}%, and a logistic regression on {text} "
        f"alone {percent(row.text_macro_f1)}%"
    )
    answer = verdict_answer(row, f"K = {row.k}", finding, scores, names, margin)
    if row.verdict is Verdict.INCONCLUSIVE and (unused := _unused_gain(found, row, margin)):
        difference = f"{points(row.gain.delta)} points (95% interval {span(row.gain.interval)})"
        detail = f"{scores}: a difference of {difference}. {unused}"
        answer = replace(answer, detail=detail, cause="")
    if row.bits:
        in_bits = (
            f"In bits, which also count how sure a probe is, the gain is {bits(row.bits.delta)} an "
            f"item ({bit_span(row.bits.interval)})."
        )
        answer = replace(answer, detail=f"{answer.detail} {in_bits}")
    return answer


def _unused_gain(found: Findings, row: BeyondText, margin: float) -> str:
    """Why the layers may hold a gain that the joint probe doesn't show."""
    for fewer in found.beyond_text:
        if fewer.verdict is Verdict.SUPPORTED and row.includes(fewer):
            return (
                f"They include the choice for K = {fewer.k}, which does add to the text. So the "
                "gain is there, but this larger probe doesn't show it."
            )
    if row.gain.interval[1] < margin <= (lead := row.lead_alone or 0):
        return (
            f"But with no text the layers score {percent(lead)} points above the text, so a gain "
            "is not ruled out. The joint probe makes little use of them."
        )
    return ""


def _gains(found: Findings, names: Names) -> ReportTable:
    return tabulate(
        "beyond-text", "The text with the layers, against the text alone",
        f"Macro-F1 on test, in percent. {GAIN_NOTE} Bits are saved for each item, and their "
        "interval is no part of the verdict.",
        found.beyond_text,
        *names.columns(),
        ("K", lambda row: row.k, str),
        ("Layers", lambda row: layer_list(row.layers), str),
        ("Baseline", lambda row: row.baseline, str),
        ("Text macro-F1", lambda row: row.text_macro_f1, percent),
        ("Macro-F1", lambda row: row.score.macro_f1, percent),
        *GAIN_COLUMNS,
        ("Bits", lambda row: row.bits and row.bits.delta, bits),
        ("Bits interval", lambda row: row.bits and row.bits.interval, bit_span),
    )  # fmt: skip


def _baselines(found: Findings, names: Names) -> ReportTable:
    return tabulate(
        "baselines", "With no model at all",
        "The text baselines are logistic regressions. The one to beat is the best on dev, which "
        "needs the fewest bits for each label.",
        found.baselines,
        *names.columns(),
        ("Name", lambda row: row.name, str),
        ("Uses", lambda row: BASELINES.get(row.name), str),
        ("Dev macro-F1", lambda row: row.dev_macro_f1, percent),
        ("Dev bits", lambda row: row.dev_bits, "{:.3f}".format),
        ("Correct", lambda row: row.score.correct, thousands),
        ("Tested", lambda row: row.score.tested, thousands),
        ("Accuracy", lambda row: row.score.accuracy, percent),
        ("Macro-F1", lambda row: row.score.macro_f1, percent),
    )  # fmt: skip


def _by_layer(found: Findings, names: Names) -> ReportTable:
    return tabulate(
        "beyond-text-by-layer", "What each layer adds to the text",
        "In points of macro-F1. Each interval holds for its own layer, not for all at once.",
        found.beyond_text_by_layer,
        *names.columns(),
        ("Layer", lambda row: row.layer, str),
        ("Δ", lambda row: row.delta, points),
        ("95% interval", lambda row: row.interval, span),
    )  # fmt: skip


def _draw(found: Findings, names: Names, tasks: Sequence[About], figure: Any) -> None:
    axes = figure.subplots()
    axes.axhline(0, color="black", linewidth=0.6)
    curves = [of_task(found.beyond_text_by_layer, task) for task in tasks]
    places = label_layers(axes, list(map(len, curves)))
    for index, (rows, x) in enumerate(zip(curves, places, strict=True)):
        gains, intervals = [row.delta for row in rows], [row.interval for row in rows]
        draw_curve(axes, x[1:], gains, intervals, label=names.states(rows[0]), **line_style(index))
    axes.set(ylabel="Gain over the text (points)", title=names.target(tasks[0].target))
    legend_below(figure)
