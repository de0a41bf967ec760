"""What a paper needs of a report: its methods in a paragraph, and its verdicts in a table.

Each question gives its own `Part`, from nothing but the findings. The sentences must stay true of
`audit/`: a change of method there is a change of wording here.
"""

from collections.abc import Callable
from dataclasses import dataclass

from wazn.packages.report.findings import METHOD, Findings
from wazn.reports.names import Names
from wazn.reports.paper import (
    checks,
    gains,
    inference,
    patching,
    pilot,
    probes,
    scoring,
    setting,
    study,
)
from wazn.reports.paper.part import Part, Sentence, once
from wazn.reports.paper.table import VerdictTable, verdict_table

PARTS: tuple[Callable[[Findings, Names], Part | None], ...] = (
    checks.part,
    setting.models,
    setting.data,
    pilot.part,
    probes.splits,
    probes.probe,
    study.part,
    gains.beyond_text,
    gains.selected,
    gains.systems,
    gains.transfer,
    probes.further_checks,
    scoring.scores,
    scoring.preferences,
    scoring.wug,
    patching.swaps,
    patching.claims,
    inference.unscored,
    inference.intervals,
    inference.gain_verdicts,
    gains.contrasts,
    setting.cautions,
    setting.software,
)
"""In the order of the paragraph. Each gives None if the report has no such findings."""


@dataclass(frozen=True)
class Paper:
    methods: list[Sentence]
    table: VerdictTable


def paper_of(found: Findings, names: Names, title: str) -> Paper | None:
    """None for the findings of another method, which today's words would misdescribe."""
    if found.method != METHOD:
        return None
    parts = list(filter(None, (make(found, names) for make in PARTS)))
    blocks = [block for part in parts for block in part.blocks if block.rows]
    return Paper(
        [sentence for part in parts for sentence in part.sentences if sentence],
        verdict_table(title, blocks, once(note for part in parts for note in part.caption)),
    )
