"""The forest plot, the layer curve, and the distribution over groups."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.ticker import MaxNLocator

from wazn.reports.drawing import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, finish, new_figure
from wazn.reports.findings import Baseline, Comparison, Condition, Findings, Layer
from wazn.reports.page import Picture
from wazn.reports.wording import contender, subject

_VERDICT_COLOURS = {"supported": GREEN, "not-supported": RED, "inconclusive": GREY}
_BASELINE_LINES = {
    "majority": (GREY, ":"),
    "surface-text": (PURPLE, "--"),
    "prompt-text": (RED, "-."),
}


def draw_comparisons(found: Findings) -> Iterator[Picture]:
    """The figures of `audit run` and `audit compare`."""
    if found.comparisons:
        yield _forest(found.comparisons, found.settings["margin"])
    for number, name in enumerate(dict.fromkeys(map(subject, found.comparisons)), 1):
        comparisons = [row for row in found.comparisons if subject(row) == name]
        if layers := [row for row in found.layers if subject(row) == name]:
            baselines = [row for row in found.baselines if subject(row) == name]
            yield _curve(number, layers, baselines, comparisons[-1])
        yield _distributions(number, comparisons)
    if found.pilot:
        yield _losses(found.pilot.conditions)


def _losses(conditions: Sequence[Condition]) -> Picture:
    figure = new_figure(2.8)
    axes = figure.subplots()
    colours, labels = {"selected": RED, "control": BLUE, "head-only": GREY}, {}
    for one in reversed(conditions):
        window = min(20, -(-len(one.train_losses) // 10))
        smooth = np.convolve(one.train_losses, np.ones(window) / window, "valid")
        (labels[one.role],) = axes.plot(
            np.arange(len(smooth)) + window, smooth, color=colours[one.role], linewidth=1
        )
    axes.set(xlabel="Optimizer step", ylabel="Training loss")
    figure.legend(labels.values(), labels, loc="outside right center")
    return finish(
        figure, "losses", f"The training loss, averaged over the seeds and {window} steps."
    )


def _forest(comparisons: Sequence[Comparison], margin: float) -> Picture:
    figure = new_figure(1.0 + 0.3 * len(comparisons))
    axes = figure.subplots()
    axes.axvline(0, color="black", linewidth=0.8)
    axes.axvline(100 * margin, color=GREY, linewidth=0.8, linestyle=":")
    for row, one in enumerate(comparisons):
        colour = _VERDICT_COLOURS[one.verdict]
        axes.plot(np.multiply(one.gain.interval, 100), [row, row], color=colour, linewidth=2)
        axes.plot(100 * one.gain.delta, row, "o", color=colour)
        axes.text(
            1.02, row, one.verdict, color=colour, va="center", transform=axes.get_yaxis_transform()
        )
    axes.set_yticks(range(len(comparisons)), [f"{subject(c)}, {contender(c)}" for c in comparisons])
    axes.set_ylim(len(comparisons) - 0.5, -0.5)
    axes.set_xlabel("Macro-F1 of the selected group less the controls' mean (points)")
    return finish(
        figure, "forest", "Each gain with its 95% interval. The dotted line is the margin."
    )


def _curve(
    number: int, layers: Sequence[Layer], baselines: Sequence[Baseline], largest: Comparison
) -> Picture:
    figure = new_figure(3.4)
    axes = figure.subplots()
    x, test = np.arange(len(layers)), 100 * np.array([row.score.macro_f1 for row in layers])
    low, high = 100 * np.array([row.score.macro_f1_interval for row in layers]).T
    axes.fill_between(x, low, high, color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(x, test, ".-", color=BLUE, label="test")
    dev = 100 * np.array([row.dev_macro_f1 for row in layers])
    axes.plot(x, dev, ".-", color=ORANGE, linewidth=1, label="dev")
    chosen = list(largest.selection.layers)
    axes.plot(
        chosen,
        dev[chosen],
        "o",
        color="black",
        fillstyle="none",
        markersize=9,
        label=f"selected, {contender(largest)}",
    )
    for baseline in baselines:
        # A majority baseline far below the curve would flatten it.
        if baseline.name != "majority" or 100 * baseline.score.macro_f1 > low.min() - 15:
            colour, style = _BASELINE_LINES[baseline.name]
            level = 100 * baseline.score.macro_f1
            axes.axhline(level, color=colour, linestyle=style, linewidth=1, label=baseline.name)
    axes.xaxis.set_major_locator(MaxNLocator(16, integer=True))
    axes.set(xlabel="Layer", ylabel="Macro-F1 (%)", title=subject(layers[0]))
    figure.legend(loc="outside right center")
    caption = "A probe on each layer, with the 95% band on test and the baselines with no model."
    return finish(figure, f"layers-{number}", caption)


def _distributions(number: int, comparisons: Sequence[Comparison]) -> Picture:
    columns = min(3, len(comparisons))
    rows = -(-len(comparisons) // columns)
    figure = new_figure(0.4 + 2.1 * rows)
    for index, one in enumerate(comparisons, 1):
        axes = figure.add_subplot(rows, columns, index)
        scores = 100 * np.array(one.controls.scores).round(9)
        axes.hist(scores, bins=min(30, 4 + len(scores) // 3), color=BLUE, alpha=0.5)
        axes.axvline(100 * one.controls.mean_macro_f1, color="black", linestyle=":", linewidth=1)
        axes.axvline(100 * one.score.macro_f1, color=RED, linewidth=2)
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        count = (
            f"all {len(scores):,} groups"
            if one.controls.exhaustive
            else f"{len(scores):,} controls"
        )
        axes.set(title=f"{contender(one)}: {count}", xlabel="Test macro-F1 (%)")
    figure.suptitle(subject(comparisons[0]), fontsize=10)
    caption = "The controls' scores, their mean (dotted) and the selected group (solid)."
    return finish(figure, f"groups-{number}", caption)
