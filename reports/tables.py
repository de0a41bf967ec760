"""The report's tables, defined once for the terminal, the page, CSV and LaTeX."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from wazn.reports.findings import About, Change, Findings
from wazn.reports.wording import contender, layer_list, p_value, percent, points, span, subject

Row = TypeVar("Row")


@dataclass(frozen=True)
class Column:
    """`values` are for machines, and `shown` is the same for people."""

    heading: str
    values: list[Any]
    shown: list[str]

    @property
    def is_text(self) -> bool:
        return any(isinstance(value, str) for value in self.values)


@dataclass(frozen=True)
class ReportTable:
    name: str
    title: str
    note: str
    columns: list[Column]

    def shown_rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.shown for column in self.columns), strict=True))


Spec = tuple[str, Callable[[Row], Any], Callable[[Any], str]]


def tabulate(
    name: str, title: str, note: str, rows: Sequence[Row], *specs: Spec[Row]
) -> ReportTable:
    """A table from (heading, getter, formatter) triples. Columns with no values are dropped."""
    columns = []
    for heading, get, show in specs:
        values = [get(row) for row in rows]
        if any(value is not None for value in values):
            columns.append(Column(heading, values, ["" if v is None else show(v) for v in values]))
    return ReportTable(name, title, note, columns)


def report_tables(found: Findings) -> dict[str, ReportTable]:
    """The tables that have rows, by name."""
    several = len({(row.bundle, row.target) for row in found.comparisons}) > 1

    def about(row: About) -> str | None:
        return subject(row) if several else None

    tables = [
        _checks(found),
        *_comparison_tables(found, about),
        *_probe_tables(found, about),
    ]
    return {table.name: table for table in tables if table.columns}


def _checks(found: Findings) -> ReportTable:
    return tabulate(
        "checks", "Published numbers", "", found.checks,
        ("Check", lambda c: c.id, str),
        ("Published", lambda c: None if c.published is None else str(c.published), str),
        ("Computed", lambda c: None if c.computed is None else _plain(c.computed), str),
        ("Status", lambda c: c.status, str),
        ("Reason", lambda c: c.reason, str),
    )  # fmt: skip


def _comparison_tables(found: Findings, about: Callable[[About], str | None]) -> list[ReportTable]:
    changes: list[tuple[Any, str, Change]] = [
        (c, name, change)
        for c in found.comparisons
        for name, change in [
            ("macro-F1", c.bootstrap.macro_f1),
            ("accuracy", c.bootstrap.accuracy),
            *(
                (f"{one.label} {metric}", getattr(one, metric.lower()))
                for one in c.bootstrap.classes
                for metric in ("precision", "recall", "F1")
            ),
        ]
    ]
    return [
        tabulate(
            "comparisons", "The selected group against its controls",
            "Macro-F1 on the test split, in percent. Δ is the lead over the controls' mean, with "
            "its jackknife interval. p rank asks whether the group is unusual among groups, and "
            "can't go below its floor; p swap asks whether it is better on new roots.",
            found.comparisons,
            ("Bundle", about, str),
            ("Group", contender, str),
            ("Layers", lambda c: layer_list(c.selection.layers) or None, str),
            ("Tied at the cut", lambda c: layer_list(c.selection.tied_layers) or None, str),
            ("Macro-F1", lambda c: c.score.macro_f1, percent),
            ("Controls", lambda c: c.controls.count, "{:,}".format),
            ("Δ", lambda c: c.gain.delta, points),
            ("95% interval", lambda c: c.gain.interval, span),
            ("p rank", lambda c: c.gain.p_rank, p_value),
            ("floor", lambda c: c.gain.p_rank_floor, p_value),
            ("p swap", lambda c: c.gain.p_swap, p_value),
            ("p Holm", lambda c: c.p_holm, p_value),
            ("Detectable", lambda c: c.gain.detectable, percent),
            ("Verdict", lambda c: c.verdict, str),
        ),
        tabulate(
            "rivals", "The selected group against other rivals",
            "Δ is the selected group's lead in macro-F1, with a paired jackknife interval. The "
            "p-values are not adjusted, and are no part of the verdicts.",
            found.rivals,
            ("Bundle", about, str),
            ("K", lambda r: r.k, str),
            ("Rival", lambda r: r.name, str),
            ("Its layers", lambda r: layer_list(r.layers), str),
            ("Its macro-F1", lambda r: r.score.macro_f1, percent),
            ("Δ", lambda r: r.delta, points),
            ("95% interval", lambda r: r.interval, span),
            ("p swap", lambda r: r.p_swap, p_value),
        ),
        tabulate(
            "resplits", "The whole procedure on new splits",
            "The interval has Nadeau and Bengio's variance, which is conservative. Overlap is the "
            "share of its layers that one split's choice has in common with another's.",
            found.resplits,
            ("Bundle", about, str),
            ("K", lambda r: r.k, str),
            ("Splits", lambda r: len(r.deltas), str),
            ("Mean Δ", lambda r: r.delta, points),
            ("95% interval", lambda r: r.interval, span),
            ("Overlap", lambda r: r.overlap, percent),
            ("By chance", lambda r: r.overlap_by_chance, percent),
            ("Most often chosen", lambda r: _favourites(r.layer_shares, r.k), str),
        ),
        tabulate(
            "changes", "Changes by metric and class",
            "The selected group less the controls' mean, in points, with two intervals from a "
            "bootstrap over roots. The percentile interval runs a little narrow.",
            changes,
            ("Bundle", lambda row: about(row[0]), str),
            ("Group", lambda row: contender(row[0]), str),
            ("Metric", lambda row: row[1], str),
            ("Δ", lambda row: row[2].delta, points),
            ("95% interval", lambda row: row[2].interval, span),
            ("Percentile interval", lambda row: row[2].percentile_interval, span),
        ),
        tabulate(
            "cross-check", "Cross-check with statsmodels",
            "The change in accuracy by cluster-robust least squares, beside our bootstrap.",
            found.comparisons,
            ("Bundle", about, str),
            ("Group", contender, str),
            ("Accuracy Δ", lambda c: c.cross_check.accuracy_delta, points),
            ("statsmodels interval", lambda c: c.cross_check.interval, span),
            ("Bootstrap interval", lambda c: c.bootstrap.accuracy.interval, span),
            ("p two-sided", lambda c: c.cross_check.p_two_sided, p_value),
        ),
    ]  # fmt: skip


def _probe_tables(found: Findings, about: Callable[[About], str | None]) -> list[ReportTable]:
    probes = [(row, row.layer, row.score, row.quality) for row in found.layers]
    selected = [(c, c.selection, c.score) for c in found.comparisons if c.selection.quality]
    control_task = (
        "Selectivity is accuracy less that on a control task with a random label for each word."
        if any(row.quality.selectivity is not None for row in found.layers)
        else "No control task was run: with test words new, any probe is at chance on one."
    )
    quality: list[Spec[Any]] = [
        ("Accuracy", lambda row: row[2].accuracy, percent),
        ("Macro-F1", lambda row: row[2].macro_f1, percent),
        ("Chance", lambda row: row[3].chance_macro_f1, percent),
        ("p chance", lambda row: row[3].p_chance, p_value),
        ("Compression", lambda row: row[3].compression, "{:.2f}".format),
        ("Selectivity", lambda row: row[3].selectivity, points),
    ]
    return [
        tabulate(
            "baselines", "With no model at all",
            "The text baselines are logistic regressions on character 1- to 4-grams.",
            found.baselines,
            ("Bundle", about, str),
            ("Baseline", lambda b: b.name, str),
            ("Correct", lambda b: f"{b.score.correct:,} of {b.score.tested:,}", str),
            ("Accuracy", lambda b: b.score.accuracy, percent),
            ("Macro-F1", lambda b: b.score.macro_f1, percent),
        ),
        tabulate(
            "selected", "The selected probes against chance",
            "Chance is the macro-F1 when labels are permuted among whole roots. Compression is how "
            f"many times shorter the online code of the training labels is than the "
            f"uniform code. {control_task}",
            [(c, contender(c), score, own.quality) for c, own, score in selected],
            ("Bundle", lambda row: about(row[0]), str),
            ("Group", lambda row: row[1], str),
            *quality,
        ),
        tabulate(
            "layers", "Every layer",
            "Layer 0 is the first block. Class separation and CKA with the labels are measured on "
            "train, and the columns after them on test.",
            probes,
            ("Bundle", lambda row: about(row[0]), str),
            ("Layer", lambda row: row[1], str),
            ("Dev macro-F1", lambda row: row[0].dev_macro_f1, percent),
            ("Separation", lambda row: row[0].separation, "{:.3f}".format),
            ("CKA", lambda row: row[0].cka, "{:.3f}".format),
            *quality,
        ),
        tabulate(
            "samples", "How much data there is",
            "Items that share a root are not independent. The effective size is the number of "
            "independent items that would measure accuracy as precisely.",
            found.samples,
            ("Bundle", about, str),
            ("Train", lambda s: s.train, "{:,}".format),
            ("Dev", lambda s: s.dev, "{:,}".format),
            ("Test", lambda s: s.test, "{:,}".format),
            ("Distinct in test", lambda s: s.test_prompts, "{:,}".format),
            ("Groups in test", lambda s: s.test_groups, "{:,}".format),
            ("Effective test size", lambda s: s.effective_test_items, "{:,.0f}".format),
        ),
    ]  # fmt: skip


def _favourites(shares: Sequence[float], k: int) -> str:
    best = sorted(range(len(shares)), key=lambda layer: -shares[layer])[: k + 2]
    return ", ".join(f"{layer} ({shares[layer]:.0%})" for layer in best if shares[layer])


def _plain(value: Any) -> str:
    """A computed figure, a [low, high] range, or a list of sets of scores."""
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, list) and value and isinstance(value[0], list):
        return f"{len(value):,} set{'s' * (len(value) > 1)}"
    return " to ".join(map(_plain, value)) if isinstance(value, list) else str(value)
