"""Does it matter how many tokens a word has?"""

from collections.abc import Sequence

from wazn.packages.report.findings import AccuracyByTokens, Findings
from wazn.reports.names import Names, of_task, tasks_of
from wazn.reports.render.tables import tabulate
from wazn.reports.section import Answer, Section
from wazn.reports.wording import counted, layer_list, percent, thousands


def section(found: Findings, names: Names) -> Section | None:
    if not found.accuracy_by_tokens:
        return None
    tasks = tasks_of(found.accuracy_by_tokens)
    table = tabulate(
        "accuracy-by-tokens", "Accuracy by the word's number of tokens", "",
        found.accuracy_by_tokens,
        *names.columns(always=len(tasks) > 1),
        ("Layers", lambda row: layer_list(row.layers), str),
        ("Tokens", lambda row: row.tokens, str),
        ("Items", lambda row: row.items, thousands),
        ("Accuracy", lambda row: row.accuracy, percent),
        ("Text accuracy", lambda row: row.text_accuracy, percent),
    )  # fmt: skip
    return Section(
        "Are words of many tokens harder?",
        [_answer(of_task(found.accuracy_by_tokens, task), names) for task in tasks],
        limits=[
            "This describes the test set, and is no test. Long words differ in more than their "
            "tokens, so the table also gives the text alone, which knows nothing of tokens."
        ],
        tables=[table],
    )


def _answer(rows: Sequence[AccuracyByTokens], names: Names) -> Answer:
    """The words are parted at the number of tokens that comes nearest to halving them."""
    about = f"{names.task(rows[0])}, {names.chosen(rows[0], rows[0].layers)}"
    if len(rows) == 1:
        return Answer(f"{about}: every test word has {counted(rows[0].tokens, 'token')}.")
    half = sum(row.items for row in rows) / 2
    cut = min(range(1, len(rows)), key=lambda n: abs(sum(row.items for row in rows[:n]) - half))
    short, long = (
        percent(sum(r.accuracy * r.items for r in part) / sum(r.items for r in part))
        for part in (rows[:cut], rows[cut:])
    )
    most = counted(rows[cut - 1].tokens, "token")
    return Answer(
        f"{about}: accuracy is {short}% on words of up to {most}, and {long}% on the others."
    )
