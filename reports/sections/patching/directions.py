"""Does one direction carry the difference to the answer?"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from wazn.packages.report.findings import Findings, Verdict
from wazn.packages.report.findings.patching import DIRECTION, DirectionPoint, PatchTest
from wazn.reports.names import Names, stated
from wazn.reports.render.tables import ReportTable, tabulate
from wazn.reports.section import (
    GREY,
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
from wazn.reports.wording import percent, percent_span, points, span

_METHODS = {"mean": "the mean difference", "probe": "the probe's direction"}
_FINDINGS = {
    Verdict.SUPPORTED: "is used",
    Verdict.NOT_SUPPORTED: "does next to nothing",
    Verdict.INCONCLUSIVE: "isn't shown to be used",
}
_INTRODUCTION = (
    "At each layer, the direction in which the differing words' states part is learnt on some "
    "groups, as their mean difference and as a linear probe's weights. On other groups, each "
    "prompt is given the other's component along that direction, and nothing else. The effect is "
    "the share of the gap between the two prompts' answers that this restores. To count as used, "
    "it must beat shuffled directions that move the state as far, and the difference that the "
    "words' lengths alone predict. The words' whole states must also do more than their "
    "lengths."
)
_LIMITS = (
    "Only the differing words' states are changed. Once the model has passed the difference on, "
    "nothing that is left there matters, so a null result speaks of that layer and those words.",
    "The direction holds whatever the pairs' two sides differ in, such as a suffix's letter. Test "
    "it on words that show the feature in another way to learn whether it is more than that.",
    "A swap that works shows that the model can be steered along this direction. It may rely on "
    "others too.",
)


def section(found: Findings, names: Names) -> Section | None:
    if not (tests := claims.claims_of(found, DIRECTION)):
        return None
    bundles = dict.fromkeys(point.bundle for point in found.directions)
    return Section(
        "Does one direction carry the difference?",
        list(dict.fromkeys(_answer(claim, found, names) for claim in tests)),
        _INTRODUCTION,
        _LIMITS,
        [claims.claims_table("direction-claims", tests, found, names), _table(found, names)],
        [
            Chart(
                f"directions-{number}",
                f"{_about(bundle, found, names)}: what a probe reads from the differing words at "
                "each layer, and what swapping its direction or the mean difference restores. "
                "Shading is each layer's own 95% interval.",
                (PAGE, 2.9),
                partial(_draw, [point for point in found.directions if point.bundle == bundle]),
            )
            for number, bundle in enumerate(bundles, 1)
        ],
    )


def _about(bundle: str, found: Findings, names: Names) -> str:
    described = next(entry for entry in found.bundles if entry["name"] == bundle)
    test_on = stated(described, "patching", "test_on")
    return f"{names.model(bundle)}, tested on {test_on or 'held-out words'}"


def _answer(claim: PatchTest, found: Findings, names: Names) -> Answer:
    about = _about(claim.bundle, found, names)
    if not (claim.effect and claim.over_length and claim.restored):
        rows = found.patching_preferences
        row = next(row for row in rows if (row.bundle, row.kind) == (claim.bundle, DIRECTION))
        headline = f"{about}: whether a direction is used can't be tested."
        return claims.answer_of(claim, headline, claims.why_untestable(row))
    point = next(p for p in found.directions if (p.bundle, p.layer) == (claim.bundle, claim.layer))
    return claims.answer_of(
        claim,
        f"{about}: after layer {claim.layer}, {_METHODS[claim.name]} {_FINDINGS[claim.verdict]}.",
        f"A probe reads {percent(point.decodable.value)}% of the words rightly. The swap restores "
        f"{percent(claim.restored.value)}% of the gap (95% interval "
        f"{percent_span(claim.restored.interval)}), and the whole state "
        f"{percent(point.whole_state.value)}% ({percent_span(point.whole_state.interval)}). Its "
        f"lead is {points(claim.effect.value)} points ({span(claim.effect.interval)}) over "
        f"shuffled directions, and {points(claim.over_length.value)} "
        f"({span(claim.over_length.interval)}) over the words' length, which alone restores "
        f"{percent(point.length.value)}%.",
    )


def _table(found: Findings, names: Names) -> ReportTable:
    return tabulate(
        "directions", "What is read and what is used at each layer",
        "In percent, on test. Decodable is the probe's accuracy, where chance is 50. The others "
        "are shares of the gap. Effect and Control are those of the mean difference and of its "
        "shuffled directions.",
        found.directions,
        *claims.model_columns(found, names),
        ("Layer", lambda row: row.layer, str),
        *claims.measured_columns("Decodable", lambda row: row.decodable, percent),
        ("Effect", lambda row: row.mean.effect, points),
        ("95% interval", lambda row: row.mean.interval, span),
        ("Control", lambda row: row.mean.control, points),
        ("Probe effect", lambda row: row.probe.effect, points),
        ("Probe interval", lambda row: row.probe.interval, span),
        ("Probe control", lambda row: row.probe.control, points),
        *claims.measured_columns("Whole state", lambda row: row.whole_state, points),
        *claims.measured_columns("Length", lambda row: row.length, points),
    )  # fmt: skip


def _draw(rows: Sequence[DirectionPoint], figure: Any) -> None:
    read, *used = figure.subplots(1, 3)
    x = label_layers(read, [len(rows)])[0][1:]
    accuracies, intervals = zip(
        *((p.decodable.value, p.decodable.interval) for p in rows), strict=True
    )
    draw_curve(read, x, accuracies, intervals, label="probe's accuracy", **line_style(0))
    read.axhline(50, color=GREY, linestyle=":")
    read.set(title="What can be read", ylabel="Accuracy (%)")
    used[1].sharey(used[0])
    for axes, method in zip(used, _METHODS, strict=True):
        swapped = [point.mean if method == "mean" else point.probe for point in rows]
        for effects in zip(*(point.shuffled for point in swapped), strict=True):
            thin = {"color": GREY, "linewidth": 0.4, "alpha": 0.6}
            axes.plot(x, [100 * effect for effect in effects], label="shuffled directions", **thin)
        whole = [100 * point.whole_state.value for point in rows]
        axes.plot(x, whole, "--", color="black", label="whole state")
        length = [100 * point.length.value for point in rows]
        axes.plot(x, length, label="length alone", **line_style(1))
        effects, intervals = zip(
            *((point.effect, point.interval) for point in swapped), strict=True
        )
        draw_curve(axes, x, effects, intervals, label="the direction", **line_style(3))
        label_layers(axes, [len(rows)])
        axes.set_title(f"Used: {_METHODS[method]}")
    used[0].set_ylabel("Restored (%)")
    legend_below(figure, 5)
