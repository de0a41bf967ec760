"""All of a report's verdicts in one table that is no longer than a page."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from wazn.reports.paper.part import Block, Row, Unit
from wazn.reports.render.tables import ReportTable, tabulate
from wazn.reports.wording import capitalised, listed

MOST_LINES = 48
"""With its caption, a table of so many fills an ACL page. A heading counts as two."""

_FORMATS = {
    Unit.FRACTION: (100, 1),
    Unit.BITS: (1, 2),
    Unit.LOG_ODDS: (1, 2),
    Unit.LOG_PROBABILITY: (1, 2),
    Unit.LAYER: (1, 0),
    Unit.NONE: (1, 0),
}
"""Each unit's scale and decimal places."""
_HEADINGS = ("", "Score", "Base", "Δ", "95% CI", "Verdict")


@dataclass(frozen=True)
class Panel:
    """A block as it is printed. If its rows were too many, the heading counts them instead."""

    heading: str
    rows: list[list[str]]


@dataclass(frozen=True)
class VerdictTable:
    caption: str
    headings: list[str]
    panels: list[Panel]
    values: ReportTable
    """Every row, unrounded."""


def verdict_table(title: str, blocks: Sequence[Block], notes: Sequence[str]) -> VerdictTable:
    panels = [_panel(block, before) for before, block in pairwise([None, *blocks]) if block]
    for index in sorted(range(len(blocks)), key=lambda i: _claim_to_room(blocks[i])):
        if sum(2 + len(panel.rows) for panel in panels) > MOST_LINES:
            panels[index] = Panel(f"{panels[index].heading}: {_tally(blocks[index])}", [])
    cells = [row for panel in panels for row in panel.rows]
    used = [0, *(i for i in range(1, len(_HEADINGS)) if any(row[i] for row in cells))]
    shown = [
        row for block, panel in zip(blocks, panels, strict=True) if panel.rows for row in block.rows
    ]
    return VerdictTable(
        " ".join([f"{title}.", *_legend(shown), *notes]),
        [_HEADINGS[i] for i in used],
        [replace(panel, rows=[[row[i] for i in used] for row in panel.rows]) for panel in panels],
        _values(blocks),
    )


def _legend(rows: Sequence[Row]) -> list[str]:
    sentences = []
    if any(row.base is not None for row in rows):
        sentences.append("Each heading names a score and its base.")
    intervals = {row.delta is not None for row in rows if row.interval}
    if True in intervals:
        other = " Where there is no Δ, the interval is the score's." if False in intervals else ""
        sentences.append(
            f"Δ is the difference, with its unadjusted 95% confidence interval.{other}"
        )
    elif intervals:
        sentences.append("The 95% confidence interval is the score's.")
    return sentences


def _claim_to_room(block: Block) -> float:
    """The longest give way first. Rows with no verdict count double."""
    return -len(block.rows) * (1 if any(row.verdict for row in block.rows) else 2)


def _panel(block: Block, before: Block | None) -> Panel:
    """What all the rows are about is said once, in the heading."""
    subjects = {row.subject for row in block.rows}
    if len(subjects) == 1 and all(row.label for row in block.rows):
        (subject,) = subjects
        is_new = subject and not (before and subjects == {row.subject for row in before.rows})
        heading = f"{subject}: {block.heading}" if is_new else capitalised(block.heading)
        return Panel(heading, [[row.label, *_cells(row, block.unit)] for row in block.rows])
    labels = (", ".join(filter(None, [row.subject, row.label])) for row in block.rows)
    rows = zip(labels, block.rows, strict=True)
    return Panel(capitalised(block.heading), [[a, *_cells(row, block.unit)] for a, row in rows])


def _cells(row: Row, unit: Unit) -> list[str]:
    scale, places = _FORMATS[unit]

    def shown(value: float | None, sign: str = "") -> str:
        if value is None:
            return ""
        return f"{scale * value:{sign}z,.{places}f}".replace("-", "−")

    interval = f"[{', '.join(map(shown, row.interval))}]" if row.interval else ""
    return [shown(row.score), shown(row.base), shown(row.delta, "+"), interval, _verdict(row)]


def _verdict(row: Row) -> str:
    return (row.verdict or "").replace("-", " ")


def _tally(block: Block) -> str:
    """Counting them all hides less than showing some would."""
    counts = Counter(filter(None, map(_verdict, block.rows))).most_common()
    verdicts = f" ({listed(f'{n:,} {verdict}' for verdict, n in counts)})" if counts else ""
    return f"{len(block.rows):,} rows, not shown{verdicts}"


def _values(blocks: Sequence[Block]) -> ReportTable:
    def field(name: str) -> Callable[[tuple[Block, Row]], object]:
        return lambda both: getattr(both[1], name)

    fields = {"Subject": "subject", "Row": "label", "Score": "score", "Base": "base"}
    fields |= {"Δ": "delta", "95% interval": "interval", "p Holm": "p_holm", "Verdict": "verdict"}
    return tabulate(
        "verdicts", "The verdicts", "",
        [(block, row) for block in blocks for row in block.rows],
        ("Question", lambda both: capitalised(both[0].heading), None),
        ("Unit", lambda both: both[0].unit.value or None, None),
        *((heading, field(name), None) for heading, name in fields.items()),
        place="file",
    )  # fmt: skip
