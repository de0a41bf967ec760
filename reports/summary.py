"""The findings in a terminal."""

from collections.abc import Collection

from rich import box
from rich.console import Console
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from wazn.packages.runtime.terminal import printable
from wazn.reports import wording
from wazn.reports.findings import Findings, Notice
from wazn.reports.pilot import pilot_answers
from wazn.reports.study_tables import all_tables
from wazn.reports.study_wording import study_answers
from wazn.reports.tables import ReportTable

_STYLES = {"supported": "green", "holds": "green", "not-supported": "red", "fails": "bold red"}
_UNBROKEN = ("Check", "Status", "Verdict", "95% interval")
_BRIEF = {
    "checks": ("Check", "Published", "Computed", "Status"),
    "comparisons": (
        "Bundle",
        "Group",
        "Δ",
        "95% interval",
        "p rank",
        "p swap",
        "p Holm",
        "Verdict",
    ),
    "conditions": (),
    "baselines": (),
    "resplits": (),
    "peaks": ("Bundle", "Prompt", "Roots", "Label", "Site", "Layer", "Macro-F1", "Chance", "Text"),
}
"""The tables to print, with their columns if not all."""


def print_summary(found: Findings, console: Console | None = None) -> None:
    """Print the main tables, then the verdicts and warnings."""
    console = console or Console(highlight=False)
    tables = all_tables(found)
    for name, headings in _BRIEF.items():
        if name in tables:
            console.print(_table(tables[name], headings))
    if found.checks:
        console.print(wording.tally(found.checks))
    for check in found.checks:
        if check.status == "fails":
            console.print(_labelled(f"{check.id} fails", check.reason, _STYLES["fails"]))
    for one in found.comparisons:
        heading = f"{wording.subject(one)}, {wording.contender(one)}: {one.verdict}"
        sentence = wording.verdict_sentence(one, found.settings["margin"])
        console.print(_labelled(heading, sentence, _STYLES.get(one.verdict, "")))
    for heading, sentence in [*study_answers(found), *pilot_answers(found.pilot)]:
        console.print(_labelled(heading, sentence, ""))
    grave, other = wording.grave_and_other(found)
    if other:
        console.print(Text("\n").join([Text(), *map(_warning, other)]))
    if grave:
        body = Text("\n\n").join(map(_warning, grave))
        console.print(Panel(body, title="Before you cite these verdicts", border_style="red"))


def _table(table: ReportTable, headings: Collection[str]) -> Table:
    columns = [column for column in table.columns if not headings or column.heading in headings]
    drawn = Table(
        box=box.SIMPLE_HEAD, title=table.title, title_justify="left", padding=(0, 1, 0, 0)
    )
    for column in columns:
        heading = Text(printable(column.heading))
        drawn.add_column(
            heading,
            justify="left" if column.is_text else "right",
            overflow="fold",
            no_wrap=column.heading in _UNBROKEN,
        )
    for row in zip(*(column.shown for column in columns), strict=True):
        drawn.add_row(*(Text(printable(cell), _STYLES.get(cell, "")) for cell in row))
    return drawn


def _warning(notice: Notice) -> Text:
    about = f" in {wording.subject(notice)}" if notice.bundle else ""
    return _labelled(notice.code + about, notice.message, "yellow")


def _labelled(label: str, text: str, style: str) -> Text:
    return Text.assemble((printable(f"{label}. "), f"bold {style}"), printable(text))
