"""Does the model use what a probe reads?"""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import Any

from wazn.packages.report.findings import Findings
from wazn.packages.report.findings.patching import NEGLIGIBLE_LOSS, USE, ErasurePoint, PatchTest
from wazn.reports.names import Names
from wazn.reports.render.tables import ReportTable, tabulate
from wazn.reports.section import (
    GREY,
    PAGE,
    RED,
    Answer,
    Chart,
    Section,
    draw_curve,
    legend_below,
    line_style,
)
from wazn.reports.sections.patching import claims
from wazn.reports.sections.patching.claims import signed
from wazn.reports.wording import capitalised, percent

_PROBES = {
    "decodable": "probe",
    "erased": "new probe, after erasure",
    "remaining": "new probe, fitted to roots that the eraser never saw",
}
_INTRODUCTION = (
    "A linear probe reads a radical or the pattern from the state of the prompt's final token. "
    "During the forward pass, the directions that it could read are erased there (LEACE, fitted on "
    "train). The loss is how far the right word's log-probability then falls. That token chooses "
    "the word's first letter, so a claim needs more: what tells the first letter is left in, and "
    "only the loss in the later letters counts. The excess is that loss less the loss from moving "
    "the state as far, in as many directions of shuffled labels."
)
_LIMITS = (
    "Only that one token's state is changed. The model can read the root and the pattern from the "
    "prompt again, so a null result doesn't mean that it ignores them.",
    "An eraser is exact only for the roots that it was fitted to. A probe that is fitted to other "
    "roots can find what remains, and the model might use that, or a non-linear code.",
)


def section(found: Findings, names: Names) -> Section | None:
    if not (tests := claims.claims_of(found, USE)):
        return None
    return Section(
        "Does the model use what the probe reads?",
        [_answer(claim, found, names) for claim in tests],
        _INTRODUCTION,
        _LIMITS,
        [claims.claims_table("use-claims", tests, found, names, signed), _table(found, names)],
        [
            Chart(
                f"erasure-{number}",
                f"{names.model(bundle)}: what can be read (above) and what its erasure costs "
                "beyond a shuffled one's (below), with a band that holds for all layers at once.",
                (PAGE, 3.7),
                partial(_draw, [p for p in found.patching_erasures if p.bundle == bundle]),
            )
            for number, bundle in enumerate(dict.fromkeys(claim.bundle for claim in tests), 1)
        ],
    )


def _answer(claim: PatchTest, found: Findings, names: Names) -> Answer:
    model, subject = names.model(claim.bundle), claims.SUBJECTS[claim.name]
    if claim.effect is None:
        return claims.answer_of(
            claim,
            f"{model}: whether it uses what a probe reads of {subject} can't be tested.",
            "At none of the layers tried does a probe beat a guess from the word's first letter, "
            "and then fall to it on erasure.",
        )
    about = claim.bundle, claim.name, claim.layer
    point = next(p for p in found.patching_erasures if (p.bundle, p.name, p.layer) == about)
    finding = {
        "supported": "and that copy is used for more than the first letter",
        "not-supported": (
            f"but the later letters don't need that copy: a loss of {NEGLIGIBLE_LOSS:g} is "
            "ruled out"
        ),
        "inconclusive": "but that copy isn't shown to be used for more than the first letter",
    }[claim.verdict]
    if not claim.later_loss or point.first_letter_loss is None or point.read.first_letter is None:
        finding = f"and its use was judged{claims.EARLIER_METHOD}"
        guess = f"chance is {percent(point.read.chance)}%"
        first = "The loss may be the first letter's alone."
    else:
        guess = f"the first letter alone gives {percent(point.read.first_letter)}%"
        first = (
            f"Erasing all of it costs {signed(point.loss)}, of which "
            f"{signed(point.first_letter_loss)} falls on the first letter. With that letter left "
            f"in, the later ones lose {claims.quoted(claim.later_loss, signed, '')}."
        )
    return claims.answer_of(
        claim,
        f"{model}: after layer {claim.layer}, {subject} can be read at the final token, {finding}.",
        f"A probe gets {percent(point.read.decodable.value)}% right, and after erasure "
        f"{percent(point.read.erased.value)}% ({guess}; fitted to roots that the eraser never saw, "
        f"{percent(point.read.remaining.value)}%). {first} The excess loss is "
        f"{claims.quoted(claim.effect, signed, '')}.",
        signed,
    )


def _table(found: Findings, names: Names) -> ReportTable:
    probes = (
        claims.measured_columns(n.capitalize(), attrgetter(f"read.{n}"), percent) for n in _PROBES
    )
    return tabulate(
        "erasure", "Decodability and use at each layer tried",
        "Rank counts the directions erased. The probes' accuracies on test are in percent. "
        "First letter: a guess from the word's first letter alone. "
        + " ".join(f"{name.capitalize()}: a {label}." for name, label in _PROBES.items()),
        found.patching_erasures,
        *claims.model_columns(found, names),
        ("Name", lambda row: row.name, str),
        ("Layer", lambda row: row.layer, str),
        ("Rank", lambda row: row.read.rank, str),
        ("Chance", lambda row: row.read.chance, percent),
        ("First letter", lambda row: row.read.first_letter, percent),
        *(column for pair in probes for column in pair),
        ("Loss", lambda row: row.loss, signed),
        ("First letter loss", lambda row: row.first_letter_loss, signed),
        ("Later loss", lambda row: row.later_loss, signed),
        ("Shuffled loss", lambda row: row.shuffled_loss, signed),
        ("Excess", lambda row: row.excess.effect, signed),
        ("95% interval", lambda row: row.excess.interval, claims.between(signed)),
        ("Band", lambda row: row.excess.band, None),
    )  # fmt: skip


def _draw(rows: Sequence[ErasurePoint], figure: Any) -> None:
    concepts = list(dict.fromkeys(row.name for row in rows))
    grid = figure.subplots(2, len(concepts), sharex=True, sharey="row", squeeze=False)
    for concept, above, below in zip(concepts, *grid, strict=True):
        curve = [row for row in rows if row.name == concept]
        x = [row.layer for row in curve]
        for index, (name, label) in enumerate(_PROBES.items()):
            scores = list(map(attrgetter(f"read.{name}"), curve))
            y, intervals = [s.value for s in scores], [s.interval for s in scores]
            draw_curve(above, x, y, intervals, label=label, **line_style(index))
        guess = curve[0].read.first_letter or curve[0].read.chance
        above.axhline(100 * guess, color=GREY, linestyle=":", label="best guess with no state")
        above.set_title(capitalised(claims.SUBJECTS[concept]))
        lows, highs = zip(*(row.excess.band for row in curve), strict=True)
        below.fill_between(x, lows, highs, color=RED, alpha=0.13, linewidth=0)
        below.plot(x, [row.excess.effect for row in curve], "D-", color=RED)
        below.axhline(0, color=GREY, linewidth=0.6)
        below.set(xlabel="Layer", xticks=x[:: 1 + len(x) // 8])
    grid[0, 0].set_ylabel("Accuracy (%)")
    grid[1, 0].set_ylabel("Excess loss")
    legend_below(figure)
