"""Is there a state that says which radical comes next, apart from its letter?"""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import Any

from wazn.packages.report.findings import Findings
from wazn.packages.report.findings.patching import SLOT_STATE, PatchTest, SlotPoint
from wazn.reports.names import Names
from wazn.reports.render.tables import ReportTable, tabulate
from wazn.reports.section import PAGE, Answer, Chart, Section, draw_curve, legend_below, line_style
from wazn.reports.sections.layer_axis import label_layers
from wazn.reports.sections.patching import claims
from wazn.reports.wording import percent, points, span, yes_or_no

_SHARES = {
    "moved": "the base's letter in that slot",
    "same_slot": "the same letter, source at the base's slot",
    "third_slot": "the same letter, source at the third slot",
    "third_letter": "the base's third letter",
    "copied": "the source's letter",
    "stayed": "the letter that the base was to write",
    "foreign": "the foreign letter",
}
_INTRODUCTION = (
    "The model is part of the way through a word, about to write one radical of its root. It is "
    "given the last state of another word, with another root, that is about to write a different "
    "radical. If that state says only which slot comes next, the model goes on with its own root's "
    "letter in that slot, which a stored word or a copied letter couldn't give. Damage also moves "
    "answers to the root's other letters, so that letter must get more than it does from a source "
    "at either other slot, and more than the root's third letter. If the word so far "
    "already has that radical, a foreign letter stands in its place, so that it can't be copied "
    "from there. Figures are shares of the probability of the two roots' letters and the "
    "foreign one."
)
_LIMITS = (
    "Within one pattern, the state might only tell how far the word has got, or which vowel came "
    "last. A state that also works across patterns is the better evidence of a rule.",
    "The prompt spells the root out. So this concerns how the model steps through a given root, "
    "and not how it recalls one.",
)


def section(found: Findings, names: Names) -> Section | None:
    if not (tests := claims.claims_of(found, SLOT_STATE)):
        return None
    bundles = dict.fromkeys(point.bundle for point in found.patching_slots)
    return Section(
        "Is there a state for the slot, apart from the letter?",
        list(dict.fromkeys(_answer(claim, found, names) for claim in tests)),
        _INTRODUCTION,
        _LIMITS,
        [claims.claims_table("slot-claims", tests, found, names), _table(found, names)],
        [
            Chart(
                f"slots-{number}",
                f"{names.model(bundle)}: what is written next, by the slot that the source is at. "
                "A state for the slot lifts the first line above the next three. Shading is each "
                "layer's own 95% interval.",
                (PAGE, 4.0),
                partial(_draw, [p for p in found.patching_slots if p.bundle == bundle]),
            )
            for number, bundle in enumerate(bundles, 1)
        ],
    )


def _answer(claim: PatchTest, found: Findings, names: Names) -> Answer:
    model = names.model(claim.bundle)
    slot, letter = claim.over_third_slot, claim.over_third_letter
    if claim.effect is None or slot is None or letter is None:
        row = next(
            r for r in found.patching_preferences if (r.bundle, r.kind) == (claim.bundle, "slot")
        )
        headline = f"{model}: whether there is such a state can't be tested."
        return claims.answer_of(claim, headline, claims.why_untestable(row))
    about = claim.bundle, int(claim.name[-1]), claim.across, claim.layer
    point = next(
        p for p in found.patching_slots if (p.bundle, p.radical, p.across, p.layer) == about
    )
    finding = {
        "supported": "carries",
        "not-supported": "carries next to nothing of",
        "inconclusive": "isn't shown to carry",
    }[claim.verdict]
    doubt = ""
    if point.foreign is None:
        copy, doubt = "It may be a copy from the word so far.", claims.EARLIER_METHOD
    elif point.radical < 3:
        copy = f"The foreign letter in its place gets {percent(point.foreign.value)}%."
    else:
        copy = "It is not yet in the word, and so can't be copied from there."
    return claims.answer_of(
        claim,
        f"{model}, {'across patterns' if claim.across else 'within a pattern'}: the state after "
        f"layer {claim.layer} {finding} “{claims.SUBJECTS[claim.name]} comes next”{doubt}.",
        f"The base's own letter gets {percent(point.moved.value)}%. {copy} Its lead is "
        f"{points(letter.value)} points ({span(letter.interval)}) over the third letter, "
        f"{points(slot.value)} ({span(slot.interval)}) over a source at the third slot, and "
        f"{points(claim.effect.value)} ({span(claim.effect.interval)}) over one at its own slot.",
    )


def _table(found: Findings, names: Names) -> ReportTable:
    shares = (
        claims.measured_columns(name.replace("_", " ").capitalize(), attrgetter(name), percent)
        for name in _SHARES
    )
    return tabulate(
        "slots", "The letters' shares at every layer",
        "In percent, where the source is about to write the radical. "
        + " ".join(f"{n.replace('_', ' ').capitalize()}: {s}." for n, s in _SHARES.items()),
        found.patching_slots,
        *claims.model_columns(found, names),
        ("Radical", lambda row: row.radical, str),
        ("Across patterns", lambda row: row.across, yes_or_no),
        ("Layer", lambda row: row.layer, str),
        *(column for pair in shares for column in pair),
    )  # fmt: skip


def _draw(rows: Sequence[SlotPoint], figure: Any) -> None:
    grid = figure.subplots(2, 3, sharex=True, sharey=True)
    for across, panels in enumerate(grid):
        for radical, axes in enumerate(panels, 1):
            curve = [row for row in rows if (row.radical, row.across) == (radical, across)]
            x = label_layers(axes, [len(curve)])[0][1:]
            for index, (name, label) in enumerate(_SHARES.items()):
                shares = list(map(attrgetter(name), curve))
                if None in shares:
                    continue
                y, intervals = [s.value for s in shares], [s.interval for s in shares]
                style = {
                    "color": line_style(index)["color"],
                    "linestyle": ":" if index > 3 else "-",
                }
                draw_curve(axes, x, y, intervals, label=label, **style)
            axes.set_title(f"Radical {radical}, {'across patterns' if across else 'one pattern'}")
            axes.label_outer()
        panels[0].set_ylabel("Share (%)")
    legend_below(figure)
