"""A section for each kind of finding. It owns its sentences, its tables and its figures."""

from collections.abc import Callable

from wazn.packages.report.findings import Findings
from wazn.reports.names import Names
from wazn.reports.section import Section
from wazn.reports.sections import (
    beyond_text,
    breakdown,
    checks,
    contrasts,
    decodable,
    depth,
    mistakes,
    patching,
    pilot,
    preferences,
    selected,
    study,
    tokens,
    transfer,
    wug,
)

SECTIONS: tuple[Callable[[Findings, Names], Section | None], ...] = (
    checks.section,
    pilot.section,
    decodable.section,
    beyond_text.section,
    depth.section,
    study.section,
    contrasts.section,
    selected.section,
    transfer.section,
    preferences.section,
    wug.section,
    *patching.SECTIONS,
    breakdown.section,
    mistakes.section,
    tokens.section,
)
"""In the order of the page. Each gives None if the report has no such findings."""
