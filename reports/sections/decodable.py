"""Can the label be read from the model at all?"""

from typing import Any

from wazn.packages.report.findings import ALPHA, BestLayer, Findings
from wazn.reports.names import Names
from wazn.reports.render.tables import ReportTable, Spec, tabulate
from wazn.reports.section import Answer, Section
from wazn.reports.wording import (
    layer_list,
    listed,
    p_value,
    percent,
    percent_span,
    points,
    thousands,
)

NOT_CAUSAL = (
    "A probe shows that a label can be read from some layers. It doesn't show that the model uses "
    "that information: decodable is not causal."
)
NOT_ABSENT = (
    "A probe at chance doesn't show that the information is absent: it may be encoded "
    "non-linearly, or there may be too few items to learn from."
)


def section(found: Findings, names: Names) -> Section | None:
    if not found.layers:
        return None
    return Section(
        "Can the label be read from the model?",
        [_answer(best, names) for best in found.best_layers],
        "A probe is a linear classifier that is fitted to a layer's states. Its score is macro-F1, "
        "which runs from 0 to 100% and counts every class equally, however rare.",
        [NOT_CAUSAL],
        [_selected(found, names), _samples(found, names)],
    )


def quality_columns(quality_of: Any) -> list[Spec[Any]]:
    """For rows that have a score, and whose `Quality` that function gives."""
    return [
        ("Accuracy", lambda row: row.score.accuracy, percent),
        ("Macro-F1", lambda row: row.score.macro_f1, percent),
        ("95% interval", lambda row: row.score.macro_f1_interval, percent_span),
        ("Chance", lambda row: quality_of(row).chance_macro_f1, percent),
        ("p chance", lambda row: quality_of(row).p_chance, p_value),
        ("Compression", lambda row: quality_of(row).compression, "{:.2f}".format),
        ("Selectivity", lambda row: quality_of(row).selectivity, points),
    ]


def _answer(best: BestLayer, names: Names) -> Answer:
    score, chance = best.score, best.quality.chance_macro_f1
    layer = f"Layer {best.layer}, the best on dev,"
    if names.folds(best) > 1:
        layer = "The layer that is best on each fold's dev"
    detail = (
        f"{layer} scores {percent(score.macro_f1)}% on test (95% "
        f"interval {percent_span(score.macro_f1_interval)}), where chance is {percent(chance)}%."
    )
    if best.quality.p_chance <= ALPHA and score.macro_f1_interval[0] > chance:
        return Answer(
            f"{names.task(best)}: yes, a probe reads it better than chance.{names.left_out(best)}",
            detail,
            "yes",
        )
    headline = f"{names.task(best)}: the probe is not shown to beat chance.{names.left_out(best)}"
    return Answer(headline, f"{detail} {NOT_ABSENT}", "unsure")


def _selected(found: Findings, names: Names) -> ReportTable:
    checks = "`--thorough` adds the online code and a control task."
    if any(row.quality.compression is not None for row in found.layers):
        control_task = (
            "Selectivity is accuracy less that on a control task of random labels."
            if any(row.quality.selectivity is not None for row in found.layers)
            else "No control task was run, since on new words any probe is at chance on one."
        )
        checks = (
            "Compression says how many times more briefly the training labels can be sent with the "
            f"probe than without. {control_task}"
        )
    return tabulate(
        "selected", "The selected layers against chance",
        f"Chance is the macro-F1 once the labels are shuffled. {checks}",
        [row for row in found.comparisons if row.selection.quality],
        *names.columns(),
        ("K", lambda row: row.selection.k, str),
        ("Layers", lambda row: layer_list(row.selection.layers), str),
        ("C", lambda row: row.selection.c, "{:g}".format),
        ("Alpha", lambda row: row.selection.alpha, "{:g}".format),
        *quality_columns(lambda row: row.selection.quality),
    )  # fmt: skip


def _samples(found: Findings, names: Names) -> ReportTable:
    return tabulate(
        "samples", "How much data there is",
        "Items that share a root or a sentence are not independent. The effective size is the "
        "number of independent items that would measure accuracy as precisely. With folds, "
        "train and dev are those of one fold.",
        found.samples,
        *names.columns(),
        ("Folds", lambda row: row.folds if row.folds > 1 else None, str),
        ("Train", lambda row: row.train, thousands),
        ("Dev", lambda row: row.dev, thousands),
        ("Test", lambda row: row.test, thousands),
        ("Distinct in test", lambda row: row.test_prompts, thousands),
        ("Groups in test", lambda row: row.test_groups, thousands),
        ("Effective test size", lambda row: row.effective_test_items, thousands),
        ("Held out", lambda row: listed(row.held_out) if row.held_out else None, str),
    )  # fmt: skip
