"""Did a LoRA pilot meet the rule that it declared?"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from wazn.packages.report.findings import ALPHA, Condition, Findings, Pilot
from wazn.reports.names import Names
from wazn.reports.render.tables import ReportTable, Spec, tabulate
from wazn.reports.section import BLUE, COLUMN, GREY, ORANGE, Answer, Chart, Section, legend_below
from wazn.reports.wording import layer_list, p_value, percent

_LINES = {
    "selected": (ORANGE, "selected"),
    "control": (BLUE, "controls"),
    "head-only": (GREY, "head only"),
}


def section(found: Findings, _: Names) -> Section | None:
    if (pilot := found.pilot) is None:
        return None
    window = min(20, -(-max(len(row.train_losses) for row in pilot.conditions) // 10))
    caption = f"The training loss, averaged over the seeds and over {window} steps."
    losses = Chart("losses", caption, (COLUMN, 2.2), partial(_losses, pilot.conditions, window))
    return Section(
        "Did the pilot meet its own rule?",
        [_rule(pilot), _ranking(pilot)],
        f"The plan's digest is {pilot.plan_digest}. Its makers, and not a paper, chose these: "
        f"{', '.join(pilot.our_choices)}.",
        ["Adapting a layer well doesn't show that the model keeps its morphology there."],
        [_conditions(pilot.conditions)],
        [losses] if window else [],
    )


def _rule(pilot: Pilot) -> Answer:
    asks = f"{'beat the mean and ' * pilot.rule['above_mean']}strictly beat {pilot.rule['beats']}"
    return Answer(
        f"The predeclared rule is {'met' if pilot.rule_met else 'not met'}.",
        f"The selected layers had to {asks} of {pilot.controls} controls. They are "
        f"{'above' if pilot.above_mean else 'not above'} the mean and beat {pilot.wins}. With no "
        f"effect at all, this rule is met {pilot.false_positive_rate:.0%} of the time.",
    )


def _ranking(pilot: Pilot) -> Answer:
    sets = pilot.controls + 1
    place = f"After adaptation the selected layers are number {sets - pilot.wins} of {sets}."
    rho, p = pilot.rank_correlation, pilot.p_rank_correlation
    if rho is None or p is None:
        detail = f"Frozen scores are missing, or one ranking is all ties. {place}"
        return Answer("The frozen ranking can't be compared with the adapted one.", detail)
    return Answer(
        f"The frozen ranking {'predicted' if p <= ALPHA else 'is not shown to predict'} the "
        "adapted one.",
        f"Spearman's ρ is {rho:.2f} (one-sided p {p_value(p)}). {place}",
    )


def _conditions(rows: Sequence[Condition]) -> ReportTable:
    def f1_of(label: str) -> Spec[Condition]:
        return f"{label} F1", lambda row: row.class_f1[label], percent

    return tabulate(
        "conditions", "The conditions",
        "Test scores, averaged over the seeds. The frozen score is the mean dev macro-F1 of the "
        "layers' own probes.",
        rows,
        ("Condition", lambda row: row.name, str),
        ("Layers", lambda row: layer_list(row.layers), str),
        ("Frozen", lambda row: row.frozen_score, percent),
        ("Macro-F1", lambda row: row.macro_f1, percent),
        ("Accuracy", lambda row: row.accuracy, percent),
        *map(f1_of, rows[0].class_f1),
        place="open",
        brief=("Condition", "Layers", "Frozen", "Macro-F1", "Accuracy"),
    )  # fmt: skip


def _losses(conditions: Sequence[Condition], window: int, figure: Any) -> None:
    axes = figure.subplots()
    for condition in reversed(conditions):
        smooth = np.convolve(condition.train_losses, np.ones(window) / window, "valid")
        colour, label = _LINES[condition.role]
        axes.plot(np.arange(len(smooth)) + window, smooth, color=colour, label=label)
    axes.set(xlabel="Optimizer step", ylabel="Training loss")
    legend_below(figure, 3)
