"""The study's findings in plain words."""

from collections.abc import Iterator

from wazn.reports.findings import Behaviour, Entanglement, Findings, StudyCurve
from wazn.reports.wording import percent, points, span

TWO_KINDS = (
    "There are two kinds of prompt, kept apart throughout. The real test shows only the derived "
    "word. A prompt that asks to apply a pattern to a root states both labels, so probing it is a "
    "positive control."
)
CAUTIONS = (
    "Chance is not absence. It shows only that this probe and dataset didn't recover the label.",
    "Overlap is not a lookup table. Subspaces describe the fitted probes, and can't tell memorised "
    "words from a rule.",
    "Two sizes are not a threshold. Models also differ in their data, tokenizers and training.",
    "Root and pattern can be read off a word's letters. Compare each probe with the text alone.",
)


def prompt_name(kind: str, target: str) -> str:
    """An `apply` prompt is a control for the labels that it states."""
    return "word alone" if kind == "word" else kind if target == "correct" else f"{kind} (control)"


def study_answers(found: Findings) -> Iterator[tuple[str, str]]:
    """A (heading, answer) for each question that the study could answer, bundle by bundle."""
    for name in dict.fromkeys(row.bundle for row in found.behaviour):
        curves = [curve for curve in found.curves if curve.bundle == name]
        for target, kind, heading in [
            ("root", "word", "the root"),
            ("pattern", "word", "the pattern"),
            ("correct", "apply", "right against wrong answers"),
        ]:
            own = [c for c in curves if (c.target, c.kind) == (target, kind)]
            if own := [c for c in own if c.lexicality == own[0].lexicality]:
                best = max(own, key=lambda curve: curve.points[curve.peak_layer].dev_macro_f1)
                yield f"{name}, {heading}", _peak(best)
        if rows := [row for row in found.entanglement if row.bundle == name]:
            yield f"{name}, the two subspaces", _overlap(rows)
        answers = [
            r
            for r in found.behaviour
            if (r.bundle, r.kind, r.measure, r.pattern) == (name, "apply", "strict", None)
        ]
        if answers:
            yield f"{name}, its answers", " ".join(map(_answers, answers))


def _peak(curve: StudyCurve) -> str:
    peak = curve.points[curve.peak_layer]
    low, high = map(percent, peak.score.macro_f1_interval)
    return (
        f"For {curve.lexicality} roots, dev picks layer {peak.layer} ({curve.site}) of "
        f"{len(curve.points)}. On new {curve.held_out}s it scores {percent(peak.score.macro_f1)}% "
        f"macro-F1 (95% interval {low} to {high}); chance is {percent(peak.chance_macro_f1)}% "
        f"and the text alone gives {percent(curve.text_macro_f1)}%."
    )


def _overlap(rows: list[Entanglement]) -> str:
    above, below = sum(r.p_above <= 0.025 for r in rows), sum(r.p_below <= 0.025 for r in rows)
    root, pattern = (
        points(sum(e.erased.macro_f1 - e.control.macro_f1 for e in own) / len(rows))
        for own in ([row.root for row in rows], [row.pattern for row in rows])
    )
    return (
        f"Overlap exceeds its null at {above} of {len(rows)} sites, and falls below at {below}. "
        "Compared with removing a shuffled probe's subspace, removing the other label's changes "
        f"the root's macro-F1 by {root} points on average, and the pattern's by {pattern}."
    )


def _answers(row: Behaviour) -> str:
    if row.lexicality not in ("nonce", "real"):
        return f"Within patterns, real less nonce is {span(row.interval)} points (95% interval)."
    return f"It derives {percent(row.value)}% of {row.items:,} {row.lexicality} words exactly."
