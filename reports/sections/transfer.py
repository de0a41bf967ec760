"""Does a probe carry over to another kind of item?"""

from functools import partial
from typing import Any

from wazn.packages.errors import first_few
from wazn.packages.report.findings import ContrastVerdict, Drop, Findings, Transfer
from wazn.reports.names import Names
from wazn.reports.render.tables import ReportTable, tabulate
from wazn.reports.section import (
    COLUMN,
    Answer,
    Chart,
    Section,
    Tone,
    draw_curve,
    legend_below,
    line_style,
)
from wazn.reports.sections.layer_axis import label_layers
from wazn.reports.wording import percent, points, span

_FINDINGS: dict[ContrastVerdict, tuple[str, Tone]] = {
    ContrastVerdict.WORSE: ("the probe loses", "no"),
    ContrastVerdict.BETTER: ("the probe gains", "yes"),
    ContrastVerdict.EQUIVALENT: ("the probe carries over, within the margin", "yes"),
    ContrastVerdict.INCONCLUSIVE: ("the test set can't tell if the probe loses", "unsure"),
}


def section(found: Findings, names: Names) -> Section | None:
    if not found.transfer:
        return None
    introduction = (
        "Each probe is trained on one kind of item, and tested on that kind and on another. No "
        "test item shares a root with the training items. The drop is the first score less the "
        "second, with both sides weighted to the same mix of classes."
    )
    if found.layers:
        introduction += " All other test scores in this report are on the other kind."
    return Section(
        "Does the probe carry over?",
        [_answer(row, names) for row in found.transfer],
        introduction,
        ["One kind of item may simply be harder, so read a probe's drop beside the text's."],
        [_table(found, names)],
        [
            Chart(
                f"transfer-{number}",
                f"{names.task(row)}: probes trained on {row.trained_on}. Dashed lines are the text "
                "alone.",
                (COLUMN, 2.4),
                partial(_draw, row),
            )
            for number, row in enumerate(found.transfer, 1)
        ],
    )


def _answer(row: Transfer, names: Names) -> Answer:
    best = row.best or row.by_layer[row.layer]
    route, layer = (
        f"from {row.trained_on} to {row.tested_on}",
        f"Layer {row.layer}, the best on dev,",
    )
    if names.folds(row) > 1:
        layer = "The layer that is best on each fold's dev"
    detail = f"{layer} {_change(best)}"
    if row.text:
        detail += f" The text alone {_change(row.text)}"
    if beyond := row.beyond_text:
        detail += (
            f" The probe's drop less the text's is {points(beyond.delta)} points (95% interval "
            f"{span(beyond.interval)})."
        )
    if row.left_out:
        detail += (
            f" {row.left_out:,} items were left out, since they share a root, a word or a sentence "
            "with train or dev."
        )
    if row.verdict is None:
        return Answer(f"{names.task(row)}: {route}.", detail)
    finding, tone = _FINDINGS[row.verdict]
    headline = f"{names.task(row)}: {route}, {finding}{_against_the_text(row)}."
    if row.uncompared:
        headline += f" This leaves out {first_few(row.uncompared, 4)}, too rare on one side."
    return Answer(headline, detail, tone, row.verdict)


def _against_the_text(row: Transfer) -> str:
    if row.beyond_text is None or row.verdict is not ContrastVerdict.WORSE:
        return ""
    low, high = row.beyond_text.interval
    if low > 0 or high < 0:
        return f", {'and more' if low > 0 else 'but less'} than the text alone does"
    return ", but is not shown to lose more than the text alone does"


def _change(drop: Drop) -> str:
    return (
        f"goes from {percent(drop.at_home.macro_f1)}% to {percent(drop.away.macro_f1)}%: a drop of "
        f"{points(drop.drop).lstrip('+')} points (95% interval {span(drop.interval)})."
    )


def _table(found: Findings, names: Names) -> ReportTable:
    rows = [
        (row, layer, drop)
        for row in found.transfer
        for layer, drop in [(None, row.text), *enumerate(row.by_layer)]
        if drop
    ]
    return tabulate(
        "transfer", "The drop of every layer", "Macro-F1 on test, in percent.", rows,
        *names.columns(lambda row: row[0], always=len(found.transfer) > 1),
        ("Probe", lambda row: "text alone" if row[1] is None else row[0].site, str),
        ("Layer", lambda row: row[1], str),
        ("Same kind", lambda row: row[2].at_home.macro_f1, percent),
        ("Other kind", lambda row: row[2].away.macro_f1, percent),
        ("Drop", lambda row: row[2].drop, points),
        ("95% interval", lambda row: row[2].interval, span),
    )  # fmt: skip


def _draw(row: Transfer, figure: Any) -> None:
    axes = figure.subplots()
    (x,) = label_layers(axes, [len(row.by_layer)])
    for index, (side, kind) in enumerate([("at_home", row.trained_on), ("away", row.tested_on)]):
        scores, style = [getattr(drop, side) for drop in row.by_layer], line_style(index)
        f1, intervals = [s.macro_f1 for s in scores], [s.macro_f1_interval for s in scores]
        draw_curve(axes, x[1:], f1, intervals, label=f"tested on {kind}", **style)
        if row.text:
            axes.axhline(
                100 * getattr(row.text, side).macro_f1, color=style["color"], linestyle="--"
            )
    axes.set_ylabel("Macro-F1 (%)")
    legend_below(figure, 1)
