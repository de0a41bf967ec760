"""A LoRA pilot's outcome, in words and as a table."""

from collections.abc import Iterator
from typing import Any

from wazn.reports.findings import Pilot
from wazn.reports.tables import ReportTable, Spec, tabulate
from wazn.reports.wording import layer_list, p_value, percent

LIMITS = (
    "The verdict concerns these training runs, on new roots. Adapting a layer well doesn't show "
    "that the model keeps its morphology there.",
    "“Inconclusive” means that the test set is too small to tell, not that there is no effect.",
)


def pilot_answers(pilot: Pilot | None) -> Iterator[tuple[str, str]]:
    """(heading, answer) for the declared rule and for the frozen ranking."""
    if pilot is None:
        return
    asks = f"{'beat the mean and ' * pilot.rule['above_mean']}strictly beat {pilot.rule['beats']}"
    yield f"The predeclared rule is {'met' if pilot.rule_met else 'not met'}", (
        f"The selected layers had to {asks} of {pilot.controls} controls. They are "
        f"{'above' if pilot.above_mean else 'not above'} the mean and beat {pilot.wins}. With no "
        f"effect at all, this rule is met {pilot.false_positive_rate:.0%} of the time."
    )  # fmt: skip
    groups = pilot.controls + 1
    place = f"After adaptation the selected group is number {groups - pilot.wins} of {groups}."
    if pilot.rank_correlation is None or pilot.p_rank_correlation is None:
        yield (
            "The frozen ranking",
            f"{place} Frozen scores are missing, or one ranking is all ties.",
        )
    else:
        verb = "predicted" if pilot.p_rank_correlation <= 0.025 else "is not shown to predict"
        figures = (
            f"{pilot.rank_correlation:.2f} (one-sided p = {p_value(pilot.p_rank_correlation)})"
        )
        yield f"The frozen ranking {verb} the adapted one", f"Spearman's ρ is {figures}. {place}"


def conditions_table(pilot: Pilot | None) -> ReportTable:
    """A row for each condition."""
    rows = pilot.conditions if pilot else []

    def f1_of(label: str) -> Spec[Any]:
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
        *(f1_of(label) for row in rows[:1] for label in row.class_f1),
    )  # fmt: skip
