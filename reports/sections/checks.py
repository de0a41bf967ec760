"""Do a paper's numbers hold?"""

from collections import Counter
from typing import Any

from wazn.packages.report.findings import Check, Findings
from wazn.reports.names import Names
from wazn.reports.render.tables import tabulate
from wazn.reports.section import Answer, Section
from wazn.reports.wording import counted


def section(found: Findings, _: Names) -> Section | None:
    if not found.checks:
        return None
    n = Counter(check.status for check in found.checks)
    tally = Answer(
        f"Checks: {n['holds']} hold, {n['fails']} fail and {n['unchecked']} are unchecked.",
        "Numbers that hold are possible and agree with each other. That alone doesn't make the "
        "paper's conclusion follow.",
    )
    failures = [
        Answer(f"{c.id} fails.", c.reason, "fault") for c in found.checks if c.status == "fails"
    ]
    table = tabulate(
        "checks", "Every check", "", found.checks,
        ("Check", lambda c: c.id, str),
        ("Published", _published, str),
        ("Computed", lambda c: None if c.computed is None else _plain(c.computed), str),
        ("Status", lambda c: c.status, str),
        ("Reason", lambda c: c.reason, str),
        brief=("Check", "Published", "Computed", "Status"),
    )  # fmt: skip
    return Section("Do the published numbers hold?", [tally, *failures], tables=[table])


def _published(check: Check) -> str | None:
    return None if check.published is None else check.printed or str(check.published)


def _plain(value: Any) -> str:
    """A computed figure, a [low, high] range, or a list of sets of scores."""
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, list) and value and isinstance(value[0], list):
        return counted(len(value), "set")
    return " to ".join(map(_plain, value)) if isinstance(value, list) else str(value)
