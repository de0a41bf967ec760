"""How do the scores differ between kinds of item?"""

from collections.abc import Sequence
from itertools import groupby

from wazn.packages.report.findings import Breakdown, Findings
from wazn.reports.names import Names
from wazn.reports.render.tables import tabulate
from wazn.reports.section import Answer, Section
from wazn.reports.wording import counted, percent, points, span, thousands

_BLANK = "(blank)"


def section(found: Findings, names: Names) -> Section | None:
    if not found.breakdown:
        return None
    columns = groupby(found.breakdown, lambda row: (names.task(row), row.column))
    table = tabulate(
        "breakdown", "Accuracy by kind of item",
        "In percent, for the fewest chosen layers. Δ is the gain of the text with those layers "
        "over the text alone.",
        found.breakdown,
        *names.columns(),
        ("Column", lambda row: row.column, str),
        ("Value", lambda row: row.value or _BLANK, str),
        ("Items", lambda row: row.score.tested, thousands),
        ("Accuracy", lambda row: row.score.accuracy, percent),
        ("Macro-F1", lambda row: row.score.macro_f1, None),
        ("Text accuracy", lambda row: row.text and row.text.accuracy, percent),
        ("Joint accuracy", lambda row: row.with_text and row.with_text.accuracy, percent),
        ("Δ", lambda row: row.gain and row.gain.delta, points),
        ("95% interval", lambda row: row.gain and row.gain.interval, span),
        place="open",
        brief=("Task", "Value", "Items", "Accuracy", "Text accuracy", "Δ", "95% interval"),
    )  # fmt: skip
    return Section(
        "Which kinds of item are read best?",
        [_answer(task, list(rows)) for (task, _), rows in columns],
        limits=[
            "This describes the test set, and gives no verdict. Among many kinds, one will stand "
            "out by luck, and the intervals don't allow for that."
        ],
        tables=[table],
    )


def _answer(task: str, rows: Sequence[Breakdown]) -> Answer:
    low, high = (pick(rows, key=lambda row: row.score.accuracy) for pick in (min, max))
    ends = (
        f"{percent(row.score.accuracy)}% for {row.value or _BLANK} "
        f"({counted(row.score.tested, 'item')})"
        for row in (low, high)
    )
    return Answer(f"{task}: by {low.column}, accuracy runs from {' to '.join(ends)}.")
