"""The study's findings in plain words."""

from collections.abc import Iterator

from wazn.packages.report.findings import ALPHA, Behaviour, Entanglement, Findings, Peak, StudyCurve
from wazn.packages.report.findings.study import best_curve
from wazn.reports.names import Names
from wazn.reports.section import Answer
from wazn.reports.sections.layer_axis import peak_of, where_it_peaks
from wazn.reports.wording import percent, percent_span, points, span

SITES = {"attn": "attention", "mlp": "MLP"}

_QUESTIONS = {
    ("root", "word"): "the root",
    ("pattern", "word"): "the pattern",
    ("correct", "apply"): "whether the answer will be right",
}


def prompt_name(kind: str, target: str) -> str:
    """An `apply` prompt is a control for the labels that it states."""
    return "word alone" if kind == "word" else kind if target == "correct" else f"{kind} (control)"


def answers(found: Findings, names: Names) -> Iterator[Answer]:
    """One for each question that the study could answer, bundle by bundle."""
    for bundle in dict.fromkeys(row.bundle for row in found.behaviour):
        model = names.model(bundle)
        for question, label in _QUESTIONS.items():
            if best := best_curve(found.curves, bundle, *question):
                yield _peak(best, peak_of(found, best), model, label)
        if subspaces := [row for row in found.entanglement if row.bundle == bundle]:
            yield _overlap(subspaces, model)
        if exact := [
            row
            for row in found.behaviour
            if (row.bundle, row.kind, row.measure, row.pattern) == (bundle, "apply", "strict", None)
        ]:
            yield Answer(f"{model}: how often it writes the word.", " ".join(map(_exact, exact)))


def _peak(curve: StudyCurve, top: Peak | None, model: str, label: str) -> Answer:
    where = f" At that site, {where_it_peaks(top)}." if top else ""
    peak = curve.points[curve.peak_layer]
    return Answer(
        f"{model}: a probe reads {label} at {percent(peak.score.macro_f1)}%, and the text alone "
        f"gives {percent(curve.text_macro_f1)}%.",
        f"That is for {curve.lexicality} roots, after the {SITES.get(curve.site, curve.site)} of "
        f"layer {peak.layer} of the {len(curve.points)}, which is the best on dev. It is scored on "
        f"new {curve.held_out}s, with a 95% interval of "
        f"{percent_span(peak.score.macro_f1_interval)}. Chance is "
        f"{percent(peak.chance_macro_f1)}%.{where}",
    )


def _overlap(rows: list[Entanglement], model: str) -> Answer:
    above, below = sum(r.p_above <= ALPHA for r in rows), sum(r.p_below <= ALPHA for r in rows)
    root, pattern = (
        points(sum(e.erased.macro_f1 - e.control.macro_f1 for e in erasures) / len(rows))
        for erasures in ([row.root for row in rows], [row.pattern for row in rows])
    )
    return Answer(
        f"{model}: the root probe and the pattern probe share more directions than chance would "
        f"give at {above} of {len(rows)} sites, and fewer at {below}.",
        f"Removing the pattern's directions changes the root's score by {root} points on average, "
        "compared with removing arbitrary ones. Removing the root's changes the pattern's by "
        f"{pattern}.",
    )


def _exact(row: Behaviour) -> str:
    if row.lexicality not in ("nonce", "real"):
        return (
            f"Within patterns, the lead of real roots has a 95% interval of {span(row.interval)} "
            "points."
        )
    return f"It derives {percent(row.value)}% of {row.items:,} {row.lexicality} words exactly."
