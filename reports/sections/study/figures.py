"""The study's figures. Depth is relative, so that models of any size share an axis."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from wazn.packages.arrays import Floats
from wazn.packages.report.findings import (
    Behaviour,
    Entanglement,
    Findings,
    Score,
    Similarity,
    StudyCurve,
)
from wazn.reports.names import Names
from wazn.reports.section import (
    BLUE,
    COLUMN,
    GREY,
    ORANGE,
    PAGE,
    Chart,
    draw_curve,
    legend_below,
    line_style,
)
from wazn.reports.sections.layer_axis import peak_of
from wazn.reports.sections.study.sentences import prompt_name

_CURVES = {
    "root": (("root",), "Root identity, on patterns that the probe has not seen."),
    "radicals": (("radical1", "radical2", "radical3"), "Each radical of the root."),
    "pattern": (("pattern",), "The pattern."),
    "answers-part": (
        ("correct",),
        "Whether the model's answer will be right, from the final token.",
    ),
}
_MEASURES = {
    "strict": "Exact word (%)",
    "lenient": "Letters occur (%)",
    "expected_logprob": "Log-probability",
    "word_tokens": "Tokens a word",
}
_DEPTH = {"xlabel": "Relative depth", "xticks": (0, 0.5, 1), "xlim": (-0.04, 1.04)}

Lines = Mapping[str, Mapping[str, str]]
"""Each bundle's colour and label."""


def charts(found: Findings, names: Names) -> Iterator[Chart]:
    """One for each analysis that could be made."""
    bundles = dict.fromkeys(row.bundle for row in found.behaviour)
    lines = {
        b: {"color": line_style(i)["color"], "label": names.model(b)} for i, b in enumerate(bundles)
    }
    for name, (targets, caption) in _CURVES.items():
        panels: dict[tuple[str, str, str], list[StudyCurve]] = {}
        for curve in found.curves:
            if curve.target in targets:
                panels.setdefault((curve.kind, curve.lexicality, curve.target), []).append(curve)
        if panels:
            size = PAGE if len(panels) > 1 else COLUMN, 2.4
            draw = partial(_curves, found, list(panels.values()), lines)
            bands = (
                "hold for all of a site's layers at once" if found.peaks else "are for each layer"
            )
            yield Chart(name, f"{caption} The 95% bands {bands}.", size, draw)
    if found.entanglement:
        caption = (
            "Left: how far the root probe and the pattern probe read the same directions. The band "
            "is what shuffled labels give. Right: each label, once the other's directions are "
            "removed."
        )
        yield Chart(
            "subspaces", caption, (PAGE, 2.5), partial(_subspaces, found.entanglement, lines)
        )
    if rows := [
        r for r in found.behaviour if r.pattern is None and r.lexicality in ("nonce", "real")
    ]:
        size = PAGE if len({row.measure for row in rows}) > 1 else COLUMN, 0.9 + 0.3 * len(lines)
        caption = "Real against nonce roots, with 95% intervals."
        yield Chart("behaviour", caption, size, partial(_behaviour, rows, lines))
    if pairs := [pair for pair in found.similarities if pair.first != pair.second]:
        size = PAGE if len(pairs) > 1 else COLUMN, 0.2 + 2.0 * -(-len(pairs) // 3)
        caption = "How alike two models' states are for the same words (CKA), by relative depth."
        yield Chart("cka", caption, size, partial(_alignment, pairs, lines))


def _depths(places: Sequence[tuple[int, str]]) -> Floats:
    """For (layer, site) pairs: attention is halfway through its block."""
    blocks = max(layer for layer, _ in places) + 1
    return np.array([(layer + (0.5 if site == "attn" else 1)) / blocks for layer, site in places])


def _band(axes: Any, x: Floats, scores: Sequence[Score], **style: Any) -> None:
    ordered = [scores[i] for i in np.argsort(x)]
    f1, intervals = [s.macro_f1 for s in ordered], [s.macro_f1_interval for s in ordered]
    draw_curve(axes, np.sort(x), f1, intervals, **style)


def _curves(
    found: Findings, panels: Sequence[Sequence[StudyCurve]], lines: Lines, figure: Any
) -> None:
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, curves in zip(row, panels, strict=True):
        for bundle, line in lines.items():
            if sites := [curve for curve in curves if curve.bundle == bundle]:
                _model_curve(found, axes, sites, line)
        for curve in curves:
            chance = np.mean([point.chance_macro_f1 for point in curve.points])
            axes.axhline(100 * curve.text_macro_f1, color=GREY, linestyle="--", label="text alone")
            axes.axhline(100 * chance, color=GREY, linestyle=":", label="chance")
        first = curves[0]
        words = f"{first.lexicality} roots"
        if first.target.startswith("radical"):
            words = f"radical {first.target.removeprefix('radical')}: {first.lexicality}"
        title = f"{words}, {prompt_name(first.kind, first.target)}"
        axes.set(title=title, ylim=(-3, 104), **_DEPTH)
    row[0].set_ylabel("Macro-F1 (%)")
    legend_below(figure, 6 if len(panels) > 1 else 3)


def _model_curve(
    found: Findings, axes: Any, sites: Sequence[StudyCurve], line: Mapping[str, str]
) -> None:
    places = [(point.layer, curve.site) for curve in sites for point in curve.points]
    x = _depths(places)
    scores = [
        replace(point.score, macro_f1_interval=peak.band[point.layer]) if peak else point.score
        for curve, peak in zip(sites, map(partial(peak_of, found), sites), strict=True)
        for point in curve.points
    ]
    _band(axes, x, scores, **line)
    for curve in sites:
        for point in curve.follow_ups:
            at, score = x[places.index((point.layer, curve.site))], 100 * point.score.macro_f1
            axes.plot(at, score, "x", color=line["color"], markersize=4, label="non-linear probe")


def _subspaces(rows: Sequence[Entanglement], lines: Lines, figure: Any) -> None:
    overlap, root, pattern = figure.subplots(1, 3)
    for bundle, line in lines.items():
        if sites := sorted(
            (r for r in rows if r.bundle == bundle), key=lambda r: (r.layer, r.site)
        ):
            x, colour = _depths([(row.layer, row.site) for row in sites]), line["color"]
            overlap.plot(x, [row.overlap for row in sites], **line)
            null = np.array([row.null_interval for row in sites]).T
            overlap.fill_between(x, *null, color=colour, alpha=0.25, linewidth=0)
            for axes, erasures in [
                (root, [r.root for r in sites]),
                (pattern, [r.pattern for r in sites]),
            ]:
                _band(axes, x, [erasure.erased for erasure in erasures], color=colour)
                axes.plot(
                    x,
                    [100 * e.control.macro_f1 for e in erasures],
                    "--",
                    color=colour,
                    linewidth=0.7,
                )
                axes.plot(
                    x, [100 * e.intact.macro_f1 for e in erasures], ":", color=colour, linewidth=0.7
                )
    root.plot([], [], "--", color=GREY, label="arbitrary directions removed")
    root.plot([], [], ":", color=GREY, label="nothing removed")
    overlap.set(title="Overlap", ylabel="Mean cos² of the angles", **_DEPTH)
    root.set(title="Root without pattern", ylabel="Macro-F1 (%)", **_DEPTH)
    pattern.set(title="Pattern without root", ylabel="Macro-F1 (%)", **_DEPTH)
    legend_below(figure, 5)


def _behaviour(rows: Sequence[Behaviour], lines: Lines, figure: Any) -> None:
    measures = [measure for measure in _MEASURES if any(row.measure == measure for row in rows)]
    panels, bundles = figure.subplots(1, len(measures), sharey=True, squeeze=False)[0], list(lines)
    for axes, measure in zip(panels, measures, strict=True):
        for row in rows:
            if row.measure == measure and row.kind != "affix":
                colour, shift = (BLUE, -0.12) if row.lexicality == "nonce" else (ORANGE, 0.12)
                y = bundles.index(row.bundle) + shift
                scale = 100 if "%" in _MEASURES[measure] else 1
                axes.plot(np.multiply(row.interval, scale), [y, y], color=colour)
                axes.plot(scale * row.value, y, "o", color=colour, label=f"{row.lexicality} roots")
        axes.set_xlabel(_MEASURES[measure])
        axes.locator_params("x", nbins=4)
    panels[0].set_yticks(range(len(lines)), [line["label"] for line in lines.values()])
    panels[0].set_ylim(len(lines) - 0.5, -0.5)
    legend_below(figure)


def _alignment(pairs: Sequence[Similarity], lines: Lines, figure: Any) -> None:
    columns, lowest = min(3, len(pairs)), min(0.9, *(np.min(pair.cka) for pair in pairs))
    for index, pair in enumerate(pairs, 1):
        axes = figure.add_subplot(-(-len(pairs) // columns), columns, index)
        image = axes.imshow(
            pair.cka,
            vmin=lowest,
            vmax=1,
            origin="lower",
            extent=(0, 1, 0, 1),
            interpolation="nearest",
        )
        first, second = (lines[bundle]["label"][:28] for bundle in (pair.first, pair.second))
        axes.set(title=f"chance ≤ {pair.null_maximum:.2f}", ylabel=first, xlabel=second)
        axes.set(xticks=(0, 0.5, 1), yticks=(0, 0.5, 1))
    figure.colorbar(image, ax=figure.axes, shrink=0.7, label="CKA")
