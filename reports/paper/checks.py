"""A check of a paper's numbers."""

from collections import Counter

from wazn.packages.report.findings import Findings
from wazn.reports.names import Names
from wazn.reports.paper.part import Block, Part, Row, Unit
from wazn.reports.wording import counted

_KINDS = {False: "of printed figures", True: "against a bundle"}


def part(found: Findings, _: Names) -> Part | None:
    if not found.checks:
        return None
    # The id of a check against a bundle is `row@bundle`, or ends in `/recomputed` if there is none.
    tally = Counter(
        ("@" in check.id or check.id.endswith("/recomputed"), check.status)
        for check in found.checks
    )
    sentences = [
        f"We check whether the figures printed in {found.paper} are possible and agree with each "
        "other, allowing for their rounding."
    ]
    if tally[True, "holds"] or tally[True, "fails"]:
        sentences.append(
            "We also recompute its rows from a model's states, under the paper's protocol and a "
            "range of the choices that it leaves open."
        )
    statuses = Counter(check.status for check in found.checks)
    sentences.append(
        f"Of {counted(len(found.checks), 'check')}, {statuses['unchecked']:,} cannot be made."
    )
    if found.predictions:
        sentences.append("Our own audit of the same tasks follows.")
    counts = [
        Row("", f"{tally[recomputed, status]:,} {_KINDS[recomputed]}", verdict=status)
        for recomputed in _KINDS
        for status in ("holds", "fails", "unchecked")
        if tally[recomputed, status]
    ]
    failed = [
        Row("", check.id, verdict="fails") for check in found.checks if check.status == "fails"
    ]
    return Part(
        sentences,
        [Block("checks", counts, Unit.NONE), Block("checks that fail", failed, Unit.NONE)],
        ["Figures that hold need not bear out the conclusion."],
    )
