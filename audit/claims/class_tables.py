"""Do a paper's changes by class agree with its main table?"""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

import numpy as np

from wazn.audit.claims.arithmetic import RowCounts, overlap
from wazn.audit.claims.control_scores import Search, TooManySteps
from wazn.audit.claims.ledger import decided, extent, unchecked
from wazn.audit.claims.printed import Printed
from wazn.audit.claims.schema import Claims, Row
from wazn.reports.findings import Check


def check_classes(claims: Claims, counts: Mapping[str, RowCounts]) -> Iterator[Check]:
    """A row's `classes` must be all of the task's classes."""
    for row in claims.row:
        changes = [one.f1 for one in row.classes if one.f1]
        if figure := row.macro_f1_difference:
            name = f"{row.id}/macro_f1_difference"
            if changes and len(changes) == len(row.classes):
                low = sum((c.low for c in changes), Fraction()) / len(changes)
                high = sum((c.high for c in changes), Fraction()) / len(changes)
                mean, holds = float(low + high) / 2, figure.meets(low, high)
                reason = f"It is {'' if holds else 'not '}the mean of the classes' changes in F1."
                yield decided(name, figure, extent(mean, mean), holds, reason)
            else:
                yield unchecked(name, figure, "It needs every class's change in F1, or a bundle.")
        if precisions := [f"{one.name} {one.precision}" for one in row.classes if one.precision]:
            reason = "Precision depends on each control's predictions, so it needs a bundle."
            yield unchecked(f"{row.id}/precision", ", ".join(precisions), reason)
    if rows := [r for r in claims.row if r.classes and all(one.recall for one in r.classes)]:
        yield _recalls(claims, rows, counts)


def _recalls(claims: Claims, rows: Sequence[Row], counts: Mapping[str, RowCounts]) -> Check:
    """A change in recall is a whole number over controls × class size.

    One set of class sizes must do for every row, and a row's numerators must add up to its lead.
    """
    name, n = "recall-changes", claims.data.test
    table = [{one.name.casefold(): one for one in row.classes} for row in rows]
    published = ", ".join(str(one.recall) for row in rows for one in row.classes)
    controls = [m for row in rows if (m := claims.control_count(row))]
    if len(controls) < len(rows) or any(own.keys() != table[0].keys() for own in table):
        return unchecked(name, published, "It needs the number of controls, and one class list.")
    columns = [
        [(own[key].recall, m) for own, m in zip(table, controls, strict=True)] for key in table[0]
    ]
    options = []
    for key, column in zip(table[0], columns, strict=True):
        sizes = _possible_sizes(column, n, claims.scale)
        stated = {own[key].support for own in table} - {None}
        options.append([size for size in sizes if stated <= {size}])

    def numerators(sizes: Sequence[int], index: int) -> list[range]:
        cells = (column[index] for column in columns)
        return [
            f.multiples(Fraction(claims.scale, m * size))
            for (f, m), size in zip(cells, sizes, strict=True)
            if f
        ]

    def adds_up(sizes: Sequence[int], index: int) -> bool:
        parts, lead = numerators(sizes, index), counts[rows[index].id].lead
        total = range(sum(p.start for p in parts), sum(p.stop - 1 for p in parts) + 1)
        return all(parts) and bool(overlap(total, lead or total))

    fitting, search = [], Search(len(options), n)
    try:
        for sizes in _partitions(options, n, search):
            if all(adds_up(sizes, index) for index in range(len(rows))):
                fitting.append(sizes)
                if len(fitting) == 2:
                    break
    except TooManySteps:
        if not fitting:
            return unchecked(
                name, published, "There are too many class sizes to try. Give `support`."
            )
        fitting *= 2
    if not fitting:
        reason = (
            f"No class sizes that add up to {n:,} give these changes and the rows' differences."
        )
        return decided(name, published, None, False, reason)
    found = ", ".join(
        f"{size} {one.name}" for size, one in zip(fitting[0], rows[0].classes, strict=True)
    )
    reason = f"They fit {'only' if len(fitting) == 1 else 'for example'} a test split of {found}."
    return decided(name, published, found, True, reason)


def _possible_sizes(column: Sequence[tuple[Printed | None, int]], n: int, scale: int) -> list[int]:
    """A quick sieve in floating point, which errs towards keeping a size."""
    sizes = np.arange(1, n + 1)
    for figure, m in column:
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
