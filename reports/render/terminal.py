"""The findings in a terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from wazn.packages.report.findings import Findings, Notice
from wazn.packages.runtime.terminal import printable
from wazn.reports.outline import outline_of
from wazn.reports.render.tables import ReportTable
from wazn.reports.section import Answer

_TONES = {"yes": "green", "no": "blue", "unsure": "yellow", "fault": "red", "plain": ""}
_CELLS = {"holds": "green", "fails": "bold red"}
_UNBROKEN = ("Check", "Status", "95% interval")


def print_summary(found: Findings, console: Console | None = None) -> None:
    """Print each section's answers and main tables, and then the warnings."""
    console, outline = console or Console(highlight=False), outline_of(found)
    console.print(Text(printable(f"\n{outline.title}"), "bold"))
    for section in outline.sections:
        console.print(Text(f"\n{section.question}", "bold underline"))
        for table in section.tables:
            if table.brief:
                console.print(_table(table))
        console.print(_answers(section.answers))
    if outline.warnings:
        console.print(Text("\n").join([Text(), *(_warning(*pair) for pair in outline.warnings)]))
    if outline.grave:
        body = Text("\n\n").join(_warning(*pair) for pair in outline.grave)
        console.print(Panel(body, title="Before you cite these verdicts", border_style="red"))


def _answers(answers: Sequence[Answer]) -> Text:
    lines = []
    for answer in answers:
        verdict = f"{answer.verdict}. " * bool(answer.verdict)
        headline = printable(f"- {verdict}{answer.headline} ")
        lines.append(
            Text.assemble((headline, f"bold {_TONES[answer.tone]}"), printable(answer.detail))
        )
    return Text("\n").join(lines)


def _table(table: ReportTable) -> Table:
    columns = [column for column in table.shown_columns() if column.heading in table.brief]
    drawn = Table(
        box=box.SIMPLE_HEAD, title=table.title, title_justify="left", padding=(0, 1, 0, 0)
    )
    for column in columns:
        drawn.add_column(
            Text(printable(column.heading)),
            justify="left" if column.is_text else "right",
            overflow="fold",
            no_wrap=column.heading in _UNBROKEN,
        )
    for row in zip(*(column.shown or () for column in columns), strict=True):
        drawn.add_row(*(Text(printable(cell), _CELLS.get(cell, "")) for cell in row))
    return drawn


def _warning(about: str, notice: Notice) -> Text:
    label = f"{notice.code} in {about}" if about else notice.code
    return Text.assemble((printable(f"{label}. "), "bold yellow"), printable(notice.message))
