"""What does the selected probe get wrong?"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from wazn.packages.arrays import Ints
from wazn.packages.report.findings import Findings, Predictions
from wazn.reports.names import Names, of_task
from wazn.reports.render.tables import ReportTable, Spec, tabulate
from wazn.reports.section import Answer, Section
from wazn.reports.wording import thousands

_EXAMPLES = 12
_MOST_CLASSES = 40
"""Of a confusion matrix that is shown whole. With more, only its filled cells are listed."""


def section(found: Findings, names: Names) -> Section | None:
    judged = [stored for stored in found.predictions if stored.contests]
    if not judged or found.settings.get("correctness"):
        return None
    answers, tables = [], []
    for number, stored in enumerate(judged, 1):
        probe = stored.contests[0][0]
        counts = Counter(zip(stored.truth.tolist(), stored.probes[probe].tolist(), strict=True))
        layers = of_task(found.comparisons, stored)[0].selection.layers
        shown = names.chosen(stored, layers) if stored.view else probe
        suffix, about = f"-{number}" * (len(judged) > 1), f"{names.task(stored)}, {shown}"
        answers.append(_answer(stored, counts, about))
        tables += [
            _confusion(stored, counts, suffix, about),
            _misread(stored, stored.probes[probe], suffix, about),
        ]
    return Section("What is misread?", answers, tables=tables)


def _answer(stored: Predictions, counts: Counter[tuple[int, int]], about: str) -> Answer:
    errors = Counter({pair: n for pair, n in sorted(counts.items()) if pair[0] != pair[1]})
    headline = f"{about}: {errors.total():,} of {counts.total():,} test items are misread."
    details = (
        f"The commonest mistake is to read {stored.classes[true]} as {stored.classes[read]} "
        f"({n:,})."
        for (true, read), n in errors.most_common(1)
    )
    return Answer(headline, "".join(details))


def _confusion(
    stored: Predictions, counts: Counter[tuple[int, int]], suffix: str, about: str
) -> ReportTable:
    name, title = f"confusion{suffix}", f"The confusion matrix of {about}"
    labels = sorted({label for pair in counts for label in pair})
    if len(labels) > _MOST_CLASSES:
        return tabulate(
            name, title, "", counts.most_common(),
            ("True label", lambda row: stored.classes[row[0][0]], str),
            ("Read as", lambda row: stored.classes[row[0][1]], str),
            ("Items", lambda row: row[1], thousands),
        )  # fmt: skip

    def read_as(label: int) -> Spec[int]:
        return f"Read as {stored.classes[label]}", lambda true: counts[true, label], thousands

    return tabulate(
        name, title, "", sorted({true for true, _ in counts}),
        ("True label", stored.classes.__getitem__, str),
        *map(read_as, labels),
        place="folded" if suffix else "open",
    )  # fmt: skip


def _misread(stored: Predictions, answers: Ints, suffix: str, about: str) -> ReportTable:
    wrong = np.flatnonzero(answers != stored.truth).tolist()

    def described() -> Iterator[Spec[Any]]:
        for heading, column in [("Id", "id"), ("Word", "surface"), ("Group", "group")]:
            if any(cells := stored.items.get(column, ())):
                yield heading, cells.__getitem__, str

    sentences = stored.items.get("sentence")
    return tabulate(
        f"misread{suffix}", f"Some items that {about} misreads",
        "They are spread evenly over the test set. Look for labels that are themselves doubtful.",
        wrong[:: -(-len(wrong) // _EXAMPLES) or 1],
        *described(),
        ("True label", lambda item: stored.classes[stored.truth[item]], str),
        ("Read as", lambda item: stored.classes[answers[item]], str),
        ("Sentence", lambda item: sentences[item] or None if sentences else None, str),
        place="folded" if suffix else "open",
    )  # fmt: skip
