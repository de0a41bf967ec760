"""Do class sizes exist that give every printed change in recall?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from wazn.audit.claims.arithmetic import counts_of
from wazn.audit.claims.counting import Counting, countings
from wazn.audit.claims.ledger import decided, unchecked
from wazn.audit.claims.printed import Printed, overlap
from wazn.audit.claims.rows import Claim
from wazn.audit.claims.score_sets import Search, TooManySteps
from wazn.packages.report.findings import Check


def check_recalls(name: str, rows: Sequence[Claim]) -> Check:
    """For rows that share a test set. It fails only where the class sizes can't have varied."""
    check = _fit(name, rows, [claim.protocol.runs or 1 for claim in rows])
    if check.status != "fails":
        return check
    if any(claim.protocol.folds not in (None, 1) for claim in rows):
        excuse = "But a mean over folds could explain them, since each has its own class sizes."
    elif all(claim.protocol.runs == 1 for claim in rows):
        return check
    elif not all(entry.support for claim in rows for entry in claim.row.classes):
        excuse = (
            "But a mean over runs could explain them, if each drew its own test set. Give "
            "`runs = 1` for a single run, or each class's `support` for a fixed test set."
        )
    elif any(c.protocol.runs is None for c in rows) and all(_could_fit(name, c) for c in rows):
        excuse = "But a mean over a few runs could explain them. If the paper says, give `runs`."
    else:
        return check
    return replace(check, status="unchecked", reason=f"{check.reason} {excuse}")


def _could_fit(name: str, claim: Claim) -> bool:
    return any(
        counting.has_folds or _fit(name, [claim], [counting.parts]).status != "fails"
        for counting in countings(claim)
    )


def _fit(name: str, rows: Sequence[Claim], runs: Sequence[int]) -> Check:
    """A change in recall is a whole number over controls × runs × class size.

    One set of class sizes must do for every row, and a row's numerators must add up to its lead.
    """
    n, scale = rows[0].test, rows[0].scale
    table = [{entry.name.casefold(): entry for entry in claim.row.classes} for claim in rows]
    published = ", ".join(str(entry.recall) for claim in rows for entry in claim.row.classes)
    if not all(claim.controls for claim in rows) or any(t.keys() != table[0].keys() for t in table):
        return unchecked(name, published, "It needs the number of controls, and one class list.")
    answers = [(claim.controls or 0) * count for claim, count in zip(rows, runs, strict=True)]
    leads = [counts_of(c, Counting(((n, r),))).lead for c, r in zip(rows, runs, strict=True)]
    columns = [[classes[key].recall for classes in table] for key in table[0]]
    options = []
    for key, column in zip(table[0], columns, strict=True):
        stated = {classes[key].support for classes in table} - {None}
        possible = _possible_sizes(column, answers, n, scale)
        options.append([size for size in possible if stated <= {size}])

    def adds_up(sizes: Sequence[int], index: int) -> bool:
        parts = [
            figure.multiples(Fraction(scale, answers[index] * size))
            for column, size in zip(columns, sizes, strict=True)
            if (figure := column[index])
        ]
        total = range(sum(p.start for p in parts), sum(p.stop - 1 for p in parts) + 1)
        return all(parts) and bool(overlap(total, leads[index] or total))

    fitting, search = [], Search(len(options), n)
    try:
        for sizes in _partitions(options, n, search):
            if all(adds_up(sizes, index) for index in range(len(rows))):
                fitting.append(sizes)
                if len(fitting) == 2:
                    break
    except TooManySteps:
        if not fitting:
            reason = "There are too many class sizes to try. Give `support`."
            return unchecked(name, published, reason)
        fitting *= 2
    if not fitting:
        reason = (
            f"No class sizes that add up to {n:,} give these changes and the rows' differences."
        )
        return decided(name, published, None, False, reason)
    found = ", ".join(
        f"{size} {entry.name}" for size, entry in zip(fitting[0], rows[0].row.classes, strict=True)
    )
    reason = f"They fit {'only' if len(fitting) == 1 else 'for example'} a test split of {found}."
    return decided(name, published, found, True, reason)


def _possible_sizes(
    column: Sequence[Printed | None], answers: Sequence[int], n: int, scale: int
) -> list[int]:
    """A quick sieve in floating point, which errs towards keeping a size."""
    sizes = np.arange(1, n + 1)
    for figure, m in zip(column, answers, strict=True):
        if figure:
            low, high = (float(end) * m * sizes / scale for end in (figure.low, figure.high))
            sizes = sizes[np.ceil(low - 1e-6) <= np.floor(high + 1e-6)]
    return sizes.tolist()


def _partitions(
    options: Sequence[Sequence[int]], total: int, search: Search
) -> Iterator[list[int]]:
    """Each way to take one size from every list so that they add up to `total`."""
    last = set(options[-1])

    def extend(chosen: list[int], left: int) -> Iterator[list[int]]:
        if len(chosen) == len(options) - 1:
            if left in last:
                search.step(10 * len(options))  # what trying a partition costs
                yield [*chosen, left]
            return
        for size in options[len(chosen)]:
            search.step()
            if size >= left:
                break
            yield from extend([*chosen, size], left - size)

    return extend([], total)
