"""The comparisons in full, and the further checks on them."""

from collections.abc import Iterator, Sequence
from typing import Any

from wazn.packages.report.findings import Change, Comparison, Findings
from wazn.reports.names import Names
from wazn.reports.render.tables import ReportTable, Spec, tabulate
from wazn.reports.sections.verdicts import GAIN_COLUMNS, GAIN_NOTE, metric_of
from wazn.reports.wording import capitalised, layer_list, p_value, percent, points, span, thousands

_CONTENDER: list[Spec[Any]] = [
    ("K", lambda row: row.selection.k, str),
    ("System", lambda row: row.selection.system, str),
]
_LEAD: list[Spec[Any]] = [
    ("Δ", lambda row: row.delta, points),
    ("95% interval", lambda row: row.interval, span),
]


def tables(found: Findings, names: Names) -> list[ReportTable]:
    metric = metric_of(found)
    heading = capitalised(metric.name)
    return [
        tabulate(
            "comparisons", "The selected against the controls",
            f"{heading} on test, in percent. {GAIN_NOTE} Matched by is the share of the controls "
            "that score as well, the selected among them.",
            found.comparisons,
            *names.columns(),
            *_CONTENDER,
            ("Layers", lambda row: layer_list(row.selection.layers) or None, str),
            ("Tied at the cut", lambda row: layer_list(row.selection.tied_layers) or None, str),
            (heading, lambda row: metric.of(row.score), percent),
            ("Controls", lambda row: row.controls.count, thousands),
            ("p rank", lambda row: row.gain.p_rank, None),
            ("p rank floor", lambda row: row.gain.p_rank_floor, None),
            ("Matched by", lambda row: row.gain.p_rank, "{:.1%}".format),
            *GAIN_COLUMNS,
        ),
        tabulate(
            "times-chosen", "How often each layer was chosen",
            "Each fold chooses its layers on its own dev items.",
            [
                (row, layer, times)
                for row in found.comparisons
                for layer, times in enumerate(row.selection.times_chosen)
            ],
            *names.columns(lambda row: row[0]),
            ("K", lambda row: row[0].selection.k, str),
            ("Layer", lambda row: row[1], str),
            ("Folds", lambda row: row[2], str),
        ),
        tabulate(
            "rivals", "The selected layers against particular rivals",
            "Δ is the selected layers' lead in macro-F1. The p-values are not adjusted for their "
            "number, and are no part of the verdicts.",
            found.rivals,
            *names.columns(),
            ("K", lambda row: row.k, str),
            ("Rival", lambda row: row.name, str),
            ("Its layers", lambda row: layer_list(row.layers), str),
            ("Its macro-F1", lambda row: row.score.macro_f1, percent),
            *_LEAD,
            ("p swap", lambda row: row.p_swap, p_value),
        ),
        tabulate(
            "resplits", "The whole procedure on new splits",
            "The interval allows for the splits' sharing items, and errs on the wide side. Overlap "
            "is the share of its layers that one split's choice has in common with another's.",
            found.resplits,
            *names.columns(),
            ("K", lambda row: row.k, str),
            ("Splits", lambda row: len(row.deltas), str),
            *_LEAD,
            ("Overlap", lambda row: row.overlap, percent),
            ("By chance", lambda row: row.overlap_by_chance, percent),
            ("Most often chosen", lambda row: _favourites(row.layer_shares, row.k), str),
            place="open",
            brief=("Task", "K", "Splits", "Δ", "95% interval", "Overlap", "Most often chosen"),
        ),
        tabulate(
            "changes", "Changes by metric and class",
            "The selected less the controls' mean, in points, with two intervals from a bootstrap. "
            "The percentile interval runs narrow.",
            [(row, *change) for row in found.comparisons for change in _changes(row)],
            *names.columns(lambda row: row[0]),
            ("K", lambda row: row[0].selection.k, str),
            ("Metric", lambda row: row[1], str),
            ("Δ", lambda row: row[2].delta, points),
            ("95% interval", lambda row: row[2].interval, span),
            ("Percentile interval", lambda row: row[2].percentile_interval, span),
        ),
        tabulate(
            "cross-check", "Cross-check with statsmodels",
            "The change in accuracy by cluster-robust least squares, beside our bootstrap.",
            found.comparisons,
            *names.columns(),
            *_CONTENDER,
            ("Accuracy Δ", lambda row: row.cross_check.accuracy_delta, points),
            ("statsmodels interval", lambda row: row.cross_check.interval, span),
            ("Bootstrap interval", lambda row: row.bootstrap.accuracy.interval, span),
            ("p two-sided", lambda row: row.cross_check.p_two_sided, p_value),
        ),
    ]  # fmt: skip


def _changes(comparison: Comparison) -> Iterator[tuple[str, Change]]:
    if comparison.bootstrap.classes:  # which right-or-wrong answers lack
        yield "macro-F1", comparison.bootstrap.macro_f1
    yield "accuracy", comparison.bootstrap.accuracy
    for of_class in comparison.bootstrap.classes:
        for metric in ("precision", "recall", "F1"):
            yield f"{of_class.label} {metric}", getattr(of_class, metric.lower())


def _favourites(shares: Sequence[float], k: int) -> str:
    best = sorted(range(len(shares)), key=lambda layer: -shares[layer])[: k + 2]
    return ", ".join(f"{layer} ({shares[layer]:.0%})" for layer in best if shares[layer])
