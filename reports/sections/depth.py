"""Where in the model is the label read best?"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from wazn.packages.report.findings import About, Findings, Selection
from wazn.reports.names import Names, of_task
from wazn.reports.render.tables import ReportTable, tabulate
from wazn.reports.section import GREY, Answer, Section, draw_curve, legend_below, line_style
from wazn.reports.sections.decodable import quality_columns
from wazn.reports.sections.layer_axis import (
    band_at,
    charts_by_target,
    label_layers,
    peak_of,
    ring_peak,
    where_it_peaks,
)
from wazn.reports.wording import capitalised, listed, percent, percent_span, yes_or_no


def section(found: Findings, names: Names) -> Section | None:
    if not found.layers:
        return None
    caption = "A probe on each layer by itself, scored on test, with its 95% interval."
    if found.peaks:
        caption = (
            "A probe on each layer by itself, scored on test. The 95% band holds for all layers at "
            "once, and rings mark those that can't be told from the best."
        )
    return Section(
        "Where is it read best?",
        [_answer(found, task, names) for task in names.tasks],
        "Layer 0 is the model's first block.",
        [
            "Layers whose scores are close may change places on other words. The set of layers "
            "that can't be told from the best holds the truly best 95 times in 100. It compares "
            "layers on the same words, so it may leave out a layer whose band meets the best's."
        ],
        [_layers(found, names), _embeddings(found, names)],
        charts_by_target("layers", caption, names.tasks, partial(_draw, found, names)),
    )


def _answer(found: Findings, task: About, names: Names) -> Answer:
    layers = of_task(found.layers, task)
    low, high = (pick(layers, key=lambda row: row.score.macro_f1) for pick in (min, max))
    detail = (
        f"On test, the scores run from {percent(low.score.macro_f1)}% at layer {low.layer} to "
        f"{percent(high.score.macro_f1)}% at layer {high.layer}."
    )
    for row in of_task(found.embeddings, task):
        detail += f" The embeddings, before any layer, give {percent(row.score.macro_f1)}%."
    (best,) = of_task(found.best_layers, task)
    chosen = f"layer {best.layer} of the {len(layers)} is the best on dev."
    if names.folds(task) > 1:
        chosen = _how_often(of_task(found.comparisons, task)[0].selection, names.folds(task))
    if peak := peak_of(found, task):
        headline = f"{names.task(task)}: {where_it_peaks(peak)}."
        return Answer(headline, f"{capitalised(chosen)} {detail}")
    return Answer(f"{names.task(task)}: {chosen}", detail)


def _how_often(selection: Selection, folds: int) -> str:
    times = Counter({layer: n for layer, n in enumerate(selection.times_chosen) if n})
    (first, most), *others = times.most_common()
    counts = [f"layer {first} was chosen in {most} of the {folds} folds"]
    counts += [f"layer {layer} in {n}" for layer, n in others]
    return f"for K = {selection.k}, {listed(counts)}."


def _layers(found: Findings, names: Names) -> ReportTable:
    return tabulate(
        "layers", "Every layer",
        "Separation and CKA say how far the classes lie apart in train, with no probe. The columns "
        "after them are measured on test. The band holds for all layers at once, and Peak marks "
        "those that can't be told from the best.",
        found.layers,
        *names.columns(),
        ("Layer", lambda row: row.layer, str),
        ("Dev macro-F1", lambda row: row.dev_macro_f1, percent),
        ("Separation", lambda row: row.separation, "{:.3f}".format),
        ("CKA", lambda row: row.cka, "{:.3f}".format),
        *quality_columns(lambda row: row.quality),
        ("95% band", lambda row: band_at(found, row, row.layer), percent_span),
        ("Peak", lambda row: (p := peak_of(found, row)) and row.layer in p.layers, yes_or_no),
    )  # fmt: skip


def _embeddings(found: Findings, names: Names) -> ReportTable:
    return tabulate(
        "embeddings", "The embeddings", "They are the input of layer 0, and are never selected.",
        found.embeddings,
        *names.columns(),
        ("Dev macro-F1", lambda row: row.dev_macro_f1, percent),
        ("Accuracy", lambda row: row.score.accuracy, percent),
        ("Macro-F1", lambda row: row.score.macro_f1, percent),
        ("95% interval", lambda row: row.score.macro_f1_interval, percent_span),
    )  # fmt: skip


def _draw(found: Findings, names: Names, tasks: Sequence[About], figure: Any) -> None:
    axes = figure.subplots()
    depths = [len(of_task(found.layers, task)) for task in tasks]
    places = label_layers(axes, depths, any(of_task(found.embeddings, task) for task in tasks))
    texts = [of_task(found.beyond_text, task)[:1] for task in tasks]
    one_text = len({row.text_macro_f1 for rows in texts for row in rows}) == 1
    for index, (task, x) in enumerate(zip(tasks, places, strict=True)):
        layers, style = of_task(found.layers, task), line_style(index)
        scores = [row.score for row in of_task(found.embeddings, task)]
        scores += [row.score for row in layers]
        f1, intervals = [s.macro_f1 for s in scores], [s.macro_f1_interval for s in scores]
        if peak := peak_of(found, task):
            intervals[-len(layers) :] = peak.band
            ring_peak(axes, x[1:], f1[-len(layers) :], peak, style["color"])
        draw_curve(axes, x[-len(scores) :], f1, intervals, label=names.states(task), **style)
        if len(tasks) == 1:
            dev = [100 * row.dev_macro_f1 for row in layers]
            axes.plot(x[1:], dev, ":", color=style["color"], label="the same on dev")
    for index, rows in enumerate(texts):
        for row in rows:
            colour = GREY if one_text else line_style(index)["color"]
            axes.axhline(100 * row.text_macro_f1, color=colour, linestyle="--", label="text alone")
    axes.set(ylabel="Macro-F1 (%)", title=names.target(tasks[0].target))
    legend_below(figure)
