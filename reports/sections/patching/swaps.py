"""Where does the difference between two prompts reach the answer?"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from wazn.packages.report.findings import Findings
from wazn.packages.report.findings.patching import DIRECTION, HandOver, PatchEffect, Testability
from wazn.reports.names import Names
from wazn.reports.render.tables import ReportTable, tabulate
from wazn.reports.section import (
    COLUMN,
    PAGE,
    Answer,
    Chart,
    Section,
    draw_curve,
    legend_below,
    line_style,
)
from wazn.reports.sections.layer_axis import label_layers
from wazn.reports.sections.patching import claims
from wazn.reports.wording import p_value, percent, points, span

_SPANS = {"differing": "differing tokens", "final": "final token", "mask": "mask"}
_INTRODUCTION = (
    "Two prompts differ in one place and call for different answers. After one layer, the base "
    "prompt is given the source prompt's states, either at the tokens that differ or at the token "
    "that gives the answer: a decoder's final token, or a masked model's mask. The effect is how "
    "far that moves it towards the source's answer: 0% is not at all, and 100% is as far as the "
    "source prompt itself."
)
_LIMITS = (
    "A patch shows where the difference is carried. It doesn't show what the model makes of it: "
    "copying from the prompt would give the same curves.",
    "After the last layer only the answer's token matters, so its curve always ends at 100%. "
    "Some layer must pass half, and so this is a description and gets no verdict.",
)


def section(found: Findings, names: Names) -> Section | None:
    if not found.patching_preferences:
        return None
    swaps = [row for row in found.patching_preferences if row.kind not in ("slot", DIRECTION)]
    swaps.sort(key=lambda row: row.lexicality == "real")
    return Section(
        "Where does the difference reach the answer?",
        [_answer(row, found, names) for row in swaps],
        _INTRODUCTION,
        _LIMITS if found.patching else (),
        [
            _hand_over_table(found, names),
            claims.claims_table("hand-over", claims.claims_of(found, "hand-over"), found, names),
            _effects_table(found, names),
            _preferences_table(found, names),
        ],
        list(_charts(found, names)),
    )


def _curve(rows: Sequence[PatchEffect], **about: object) -> list[PatchEffect]:
    """Both sites of a layer have the same effect, so one is enough."""
    about["site"] = "mlp"
    return [row for row in rows if all(getattr(row, k) == value for k, value in about.items())]


def _spans(rows: Sequence[PatchEffect]) -> list[str]:
    return list(dict.fromkeys(row.span for row in rows))


def _answer(row: Testability, found: Findings, names: Names) -> Answer:
    model, subject = names.model(row.bundle), claims.SUBJECTS.get(row.kind, "the difference")
    if row.lexicality:
        model += f", {row.lexicality} roots"
    if row.verdict == "untestable":
        headline = f"{model}: these pairs can't show where {subject} reaches the answer."
        return Answer(headline, claims.why_untestable(row), "unsure", "untestable")
    about = {"bundle": row.bundle, "kind": row.kind, "lexicality": row.lexicality}
    spans = _spans(_curve(found.patching, **about))
    differing, answering = (_curve(found.patching, span=name, **about) for name in spans)
    where = HandOver.of(answering)
    sentences = [
        claims.accuracies(row),
        "It passes a quarter after layer {}, and three quarters after layer {}.".format(
            *where.quartiles
        ),
    ]
    if held := [point.layer for point in differing if point.band[0] > 0.5]:
        sentences.append(f"The differing tokens clearly carry over half up to layer {held[-1]}.")
    else:
        sentences.append("At no layer do the differing tokens clearly carry over half.")
    if row.last_token_only:
        sentences.append(
            f"In {row.last_token_only:,} of the pairs the prompts differ in length, and only the "
            "differing span's last token was patched. Run `wazn patch` again for the whole span."
        )
    return Answer(
        f"{model}: the {_SPANS[spans[1]]} first carries over half of {subject} after layer "
        f"{where.layer} (95% interval {_layers(where.interval)}).",
        " ".join(sentences),
    )


def _layers(ends: tuple[int, int]) -> str:
    return f"{ends[0]} to {ends[1]}"


def _hand_over_table(found: Findings, names: Names) -> ReportTable:
    return tabulate(
        "hand-overs", "Where the answer's token comes to carry the difference",
        "The first layer after which it carries over half, and those after which it passes a "
        "quarter and three quarters.",
        found.patching_hand_overs,
        *claims.model_columns(found, names),
        ("Kind", lambda row: row.kind, str),
        ("Lexicality", lambda row: row.lexicality, str),
        ("Layer", lambda row: row.layer, str),
        ("95% interval", lambda row: row.interval, _layers),
        ("Quartiles", lambda row: row.quartiles, _layers),
    )  # fmt: skip


def _effects_table(found: Findings, names: Names) -> ReportTable:
    return tabulate(
        "patching", "The effect of every patch",
        "In percent. The bands of a curve's layers all hold at once. The reverse patch gives the "
        "source the base's states. A layer's two sites agree, since its MLP works on each token "
        "alone.",
        found.patching,
        *claims.model_columns(found, names),
        ("Kind", lambda row: row.kind, str),
        ("Lexicality", lambda row: row.lexicality, str),
        ("Span", lambda row: row.span, str),
        ("Site", lambda row: row.site, str),
        ("Layer", lambda row: row.layer, str),
        ("Effect", lambda row: row.effect, points),
        ("95% interval", lambda row: row.interval, span),
        ("Band", lambda row: row.band, span),
        ("Reverse", lambda row: row.reverse and row.reverse.effect, points),
        ("Reverse interval", lambda row: row.reverse and row.reverse.interval, None),
        ("Reverse band", lambda row: row.reverse and row.reverse.band, span),
    )  # fmt: skip


def _preferences_table(found: Findings, names: Names) -> ReportTable:
    return tabulate(
        "unpatched", "What the unpatched model prefers",
        "An accuracy is the percentage of two-way choices that go to the right answer. The gap is "
        "the logit difference that a patch can restore, and p is the chance that so many groups "
        "go the right way if half did.",
        found.patching_preferences,
        *claims.model_columns(found, names),
        ("Kind", lambda row: row.kind, str),
        ("Lexicality", lambda row: row.lexicality, str),
        ("Items", lambda row: row.items, str),
        ("Groups", lambda row: row.groups, str),
        ("Accuracy", lambda row: row.accuracy, percent),
        ("Base accuracy", lambda row: row.base_accuracy, percent),
        ("Source accuracy", lambda row: row.source_accuracy, percent),
        ("p", lambda row: row.p, p_value),
        *claims.measured_columns("Gap", lambda row: row.gap, claims.signed, "95% interval"),
        ("Verdict", lambda row: row.verdict, str),
    )  # fmt: skip


def _charts(found: Findings, names: Names) -> Iterator[Chart]:
    for number, bundle in enumerate(dict.fromkeys(row.bundle for row in found.patching), 1):
        rows = _curve(found.patching, bundle=bundle)
        kinds = list(dict.fromkeys(row.kind for row in rows))
        yield Chart(
            f"patching-{number}",
            f"{names.model(bundle)}: the effect of a patch after each layer, within bands that "
            "hold for all layers at once.",
            (PAGE if kinds[1:] else COLUMN, 2.6),
            partial(_draw, rows, kinds),
        )


def _draw(rows: Sequence[PatchEffect], kinds: Sequence[str], figure: Any) -> None:
    panels = figure.subplots(1, len(kinds), sharey=True, squeeze=False)[0]
    for axes, kind in zip(panels, kinds, strict=True):
        main, *real = sorted({row.lexicality or "" for row in rows if row.kind == kind})
        for index, name in enumerate(_spans(rows)):
            label = _SPANS[name]
            curve = _curve(rows, kind=kind, span=name, lexicality=main or None)
            x, style = label_layers(axes, [len(curve)])[0][1:], line_style(index)
            effects, bands = [p.effect for p in curve], [p.band for p in curve]
            named = f"{label}, {main} roots" if main else label
            draw_curve(axes, x, effects, bands, label=named, **style)
            beside = _curve(rows, kind=kind, span=name, lexicality="real") if real else []
            reverse = [100 * point.reverse.effect for point in curve if point.reverse]
            if y := [100 * point.effect for point in beside] or reverse:
                label += ", real roots" if beside else ", reverse"
                axes.plot(x, y, "--", color=style["color"], label=label)
        axes.set_title("" if kind == "pairs" else f"Swapping the {kind}")
    panels[0].set_ylabel("Restored (%)")
    legend_below(figure)
