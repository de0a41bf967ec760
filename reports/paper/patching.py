"""Interventions in the forward pass."""

from collections.abc import Sequence

from wazn.packages.report.findings import ALPHA, Findings
from wazn.packages.report.findings.patching import (
    DIRECTION,
    NEGLIGIBLE_LOSS,
    SLOT_STATE,
    USE,
    PatchTest,
    Testability,
)
from wazn.reports.names import Names, stated
from wazn.reports.paper.part import (
    Block,
    Part,
    Row,
    Sentence,
    Unit,
    corrected,
    from_to,
    margin_of,
    once,
)
from wazn.reports.paper.works import LEACE
from wazn.reports.sections.patching.claims import SUBJECTS, claims_of
from wazn.reports.wording import listed

_CONTRASTS = (
    *("effect", "over_third_slot", "over_third_letter", "later_loss"),
    *("restored", "over_length", "whole_state", "whole_over_length"),
)
_DIRECTIONS = {"mean": "mean difference", "probe": "probe's weights"}


def swaps(found: Findings, names: Names) -> Part | None:
    claimed = {claim.question for claim in found.patching_tests}
    if not (rows := [row for row in found.patching_preferences if row.kind not in claimed]):
        return None
    spans = once(point.span for point in found.patching if point.span != "differing")
    answering = " or ".join(f"the {span} token" for span in spans) or "the answer's token"
    sentences = [
        "After each layer in turn, we patch a source prompt's residual stream into a base prompt, "
        f"at the tokens that differ or at {answering} ({from_to(row.items for row in rows)} pairs "
        f"in {from_to(row.groups for row in rows)} groups).",
        "The effect is the mean change in the logit difference between the two answers, as a "
        "share of the mean gap between the prompts, with a 95% jackknife band over groups that "
        "holds for all layers at once.",
        "Pairs are untestable unless the unpatched model's gap is clearly positive.",
    ]
    hand_overs = {(h.bundle, h.kind, h.lexicality): h for h in found.patching_hand_overs}

    def line(row: Testability) -> Row:
        label = f"{row.kind}, {row.lexicality}" if row.lexicality else row.kind
        if where := hand_overs.get((row.bundle, row.kind, row.lexicality)):
            return Row(names.model(row.bundle), label, where.layer, interval=where.interval)
        return Row(names.model(row.bundle), label, verdict=row.verdict)

    heading = "first layer after which the answer's token carries half the difference"
    caption = "Layers count from 0, and a layer's interval is where the band crosses a half."
    return Part(sentences, [Block(heading, list(map(line, rows)), Unit.LAYER)], [caption])


def claims(found: Findings, names: Names) -> Part | None:
    if not (family := found.patching_tests):
        return None
    margin, sentences, blocks = margin_of(found.settings), list[Sentence](), []
    if directions := claims_of(found, DIRECTION):
        sentences += _directions(found, margin)
        heading = "use of one direction (% of the gap)"
        blocks.append(Block(heading, _rows(directions, names)))
    if slots := claims_of(found, SLOT_STATE):
        sentences.append(
            "To test for a state that says which radical comes next, we give a half-written word "
            "the last state of another root's word, at another slot, within a pattern or across "
            "two; the probability of the first root's own letter in that slot must exceed what "
            "it gets from a source at either other slot, and that of the root's third letter "
            f"(a lead under {margin} is negligible)."
        )
        heading = "a state for the slot (probability, %)"
        blocks.append(Block(heading, _rows(slots, names)))
    if uses := claims_of(found, USE):
        sentences.append(
            t"To test whether what a probe reads is used, we erase it from the prompt's final "
            t"token by LEACE {LEACE}, fitted on train, leaving in what tells the word's first "
            t"letter; the log-probability of the rest of the word must fall, and by more than "
            t"under an eraser of shuffled labels (a fall under {NEGLIGIBLE_LOSS:g} is negligible)."
        )
        heading = "use of what is erased (loss in log-probability)"
        blocks.append(Block(heading, _rows(uses, names), Unit.LOG_PROBABILITY))
    sentences.append(
        t"Each claim's layer is chosen on dev and tested once, with 95% jackknife intervals over "
        t"test's groups; it is not supported if its effect is shown to be negligible, and "
        t"otherwise supported if all its contrasts are above zero (one-sided, α = {ALPHA:g})"
        t"{corrected(len(family), 'claim')}."
    )
    caption = (
        "An intervention is tested at the layer (L) that dev chose. It is supported only if all "
        "its contrasts are above zero (Holm-corrected), and Δ is the smallest of them."
    )
    return Part(sentences, blocks, [caption])


def _directions(found: Findings, margin: str) -> list[str]:
    rows = [row for row in found.patching_preferences if row.kind == DIRECTION]
    bundles = [b for b in found.bundles if any(row.bundle == b["name"] for row in rows)]
    tested_on = listed(once(stated(b, "patching", "test_on") or "held-out words" for b in bundles))
    return [
        "To test whether one direction carries the difference, we learn it on train at each layer, "
        "as the mean difference of the differing words' states and as a ridge probe's weights, and "
        f"swap that component alone, both ways, in {from_to(row.items for row in rows)} test pairs "
        f"({tested_on}).",
        "The swap must restore some of the gap, more than directions of shuffled labels do and "
        "more than the words' lengths predict, and the words' whole states must also do more than "
        f"their lengths (a share under {margin} is negligible, provided that the probe reads "
        "dev's words well).",
    ]


def _rows(claims: Sequence[PatchTest], names: Names) -> list[Row]:
    rows = []
    for claim in claims:
        subject, label = (
            names.model(claim.bundle),
            (SUBJECTS | _DIRECTIONS).get(claim.name, claim.name),
        )
        label = label.removeprefix("the ") + (", across patterns" if claim.across else "")
        if contrasts := list(filter(None, (getattr(claim, name) for name in _CONTRASTS))):
            least = min(contrasts, key=lambda contrast: contrast.value)
            figures = least.value, least.interval, claim.verdict, claim.p_holm
            rows.append(Row(subject, f"{label} (L{claim.layer})", None, None, *figures))
        else:
            rows.append(Row(subject, label, verdict=claim.verdict))
    return rows
