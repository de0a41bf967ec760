"""The study's figures. Depth is relative, so that models of any size share an axis."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from wazn.reports.drawing import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, finish, new_figure
from wazn.reports.findings import Behaviour, Entanglement, Findings, Score, Similarity, StudyCurve
from wazn.reports.page import Picture
from wazn.reports.study_wording import prompt_name

_COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, "black")
_CURVES = {
    "root": (("root",), "Root identity, on patterns that the probe has not seen."),
    "radicals": (("radical1", "radical2", "radical3"), "Each radical, on new roots."),
    "pattern": (("pattern",), "The pattern, on new roots."),
    "answers-part": (
        ("correct",),
        "Whether the model's answer will be right, from the final token.",
    ),
}
_KEY = " Bands are 95% intervals; dotted is chance, dashed the text alone, × a non-linear probe."
_DEPTH = "Relative depth"


def draw_study(found: Findings) -> Iterator[Picture]:
    """A figure for each analysis that could be made."""
    names = list(dict.fromkeys(row.bundle for row in found.behaviour))
    colours = {name: _COLOURS[index % len(_COLOURS)] for index, name in enumerate(names)}
    for name, (targets, caption) in _CURVES.items():
        if curves := [curve for curve in found.curves if curve.target in targets]:
            yield _curves(name, caption + _KEY, curves, colours)
    if found.entanglement:
        yield _subspaces(found.entanglement, colours)
    if rows := [
        r for r in found.behaviour if r.pattern is None and r.lexicality in ("nonce", "real")
    ]:
        yield _behaviour(rows)
    if found.similarities:
        yield _alignment(found.similarities)


def _depths(rows: Sequence[tuple[int, str]]) -> np.ndarray:
    """For (layer, site) pairs: attention is halfway through its block."""
    blocks = max(layer for layer, _ in rows) + 1
    return np.array([(layer + (0.5 if site == "attn" else 1)) / blocks for layer, site in rows])


def _band(axes: Any, x: np.ndarray, scores: Sequence[Score], colour: str, **style: Any) -> None:
    order = np.argsort(x)
    low, high = 100 * np.array([score.macro_f1_interval for score in scores])[order].T
    axes.fill_between(x[order], low, high, color=colour, alpha=0.15, linewidth=0)
    axes.plot(x[order], [100 * scores[i].macro_f1 for i in order], color=colour, **style)


def _legend(figure: Any) -> None:
    lines = {
        k: h for axes in figure.axes for h, k in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=min(4, len(lines)))


def _curves(
    name: str, caption: str, curves: Sequence[StudyCurve], colours: dict[str, str]
) -> Picture:
    panels = list(dict.fromkeys((curve.kind, curve.lexicality, curve.target) for curve in curves))
    figure = new_figure(3.0)
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (kind, lexicality, target) in zip(row, panels, strict=True):
        for bundle, colour in colours.items():
            own = [
                c
                for c in curves
                if (c.bundle, c.kind, c.lexicality, c.target) == (bundle, kind, lexicality, target)
            ]
            if not own:
                continue
            places = [(point.layer, curve.site) for curve in own for point in curve.points]
            x, points = _depths(places), [point for curve in own for point in curve.points]
            _band(axes, x, [point.score for point in points], colour, label=f" {bundle}")
            axes.axhline(
                100 * np.mean([p.chance_macro_f1 for p in points]),
                color=GREY,
                linestyle=":",
                linewidth=1,
            )
            axes.axhline(100 * own[0].text_macro_f1, color=GREY, linestyle="--", linewidth=1)
            for curve in own:
                for one in curve.follow_ups:
                    axes.plot(
                        x[places.index((one.layer, curve.site))],
                        100 * one.score.macro_f1,
                        "x",
                        color=colour,
                    )
        prompt = prompt_name(kind, target)
        axes.set(
            title=f"{target}: {lexicality}, {prompt}", xlabel=_DEPTH, xlim=(0, 1), ylim=(-3, 104)
        )
    row[0].set_ylabel("Macro-F1 (%)")
    _legend(figure)
    return finish(figure, name, caption)


def _subspaces(rows: Sequence[Entanglement], colours: dict[str, str]) -> Picture:
    figure = new_figure(3.0)
    overlap, root, pattern = figure.subplots(1, 3)
    for bundle, colour in colours.items():
        if own := sorted((r for r in rows if r.bundle == bundle), key=lambda r: (r.layer, r.site)):
            x = _depths([(row.layer, row.site) for row in own])
            overlap.plot(x, [row.overlap for row in own], color=colour, label=f" {bundle}")
            overlap.fill_between(
                x,
                *np.array([r.null_interval for r in own]).T,
                color=colour,
                alpha=0.25,
                linewidth=0,
            )
            for axes, erasures in [
                (root, [r.root for r in own]),
                (pattern, [r.pattern for r in own]),
            ]:
                _band(axes, x, [one.erased for one in erasures], colour)
                axes.plot(
                    x,
                    [100 * e.control.macro_f1 for e in erasures],
                    "--",
                    color=colour,
                    linewidth=0.8,
                )
                axes.plot(
                    x, [100 * e.intact.macro_f1 for e in erasures], ":", color=colour, linewidth=0.8
                )
    overlap.set(title="Overlap and its null", xlabel=_DEPTH, ylabel="Mean cos² of the angles")
    root.set(title="Root without pattern", xlabel=_DEPTH, ylabel="Macro-F1 (%)")
    pattern.set(title="Pattern without root", xlabel=_DEPTH, ylabel="Macro-F1 (%)")
    _legend(figure)
    caption = (
        "Left: how far the two probes' subspaces overlap, with the null's central 95%. Right: each "
        "probe once the other's subspace is projected out; dotted is with nothing removed, and "
        "dashed with the subspace of shuffled labels removed."
    )
    return finish(figure, "subspaces", caption)


def _behaviour(rows: Sequence[Behaviour]) -> Picture:
    titles = {
        "strict": "Strict (%)",
        "lenient": "Lenient (%)",
        "expected_logprob": "Log-probability",
        "word_tokens": "Tokens a word",
    }
    measures = [measure for measure in titles if any(row.measure == measure for row in rows)]
    names = list(dict.fromkeys(row.bundle for row in rows))
    figure = new_figure(1.3 + 0.4 * len(names))
    panels = figure.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    for axes, measure in zip(panels, measures, strict=True):
        for row in rows:
            if row.measure == measure and row.kind != "affix":
                colour, shift = (BLUE, -0.12) if row.lexicality == "nonce" else (ORANGE, 0.12)
                y, scale = names.index(row.bundle) + shift, 100 if "%" in titles[measure] else 1
                axes.plot(np.multiply(row.interval, scale), [y, y], color=colour)
                axes.plot(
                    scale * row.value, y, "o", color=colour, markersize=4, label=row.lexicality
                )
        axes.set_xlabel(titles[measure])
    panels[0].set_yticks(range(len(names)), names)
    panels[0].set_ylim(len(names) - 0.5, -0.5)
    _legend(figure)
    return finish(figure, "behaviour", "Real against nonce roots, with 95% intervals.")


def _alignment(pairs: Sequence[Similarity]) -> Picture:
    columns = min(3, len(pairs))
    rows = -(-len(pairs) // columns)
    figure, lowest = new_figure(0.3 + 2.3 * rows), min(0.9, *(np.min(p.cka) for p in pairs))
    for index, pair in enumerate(pairs, 1):
        axes = figure.add_subplot(rows, columns, index)
        image = axes.imshow(
            pair.cka,
            vmin=lowest,
            vmax=1,
            origin="lower",
            extent=(0, 1, 0, 1),
            interpolation="nearest",
        )
        axes.set(
            title=f"null ≤ {pair.null_maximum:.2f}", ylabel=pair.first[:28], xlabel=pair.second[:28]
        )
    figure.colorbar(image, ax=figure.axes, shrink=0.7, label="CKA")
    return finish(
        figure, "cka", "Debiased linear CKA between the words' states, by relative depth."
    )
