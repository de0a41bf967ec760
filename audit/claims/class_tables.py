"""Do a paper's changes by class agree with its main table?"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction

from wazn.audit.claims.ledger import decided, extent, unchecked
from wazn.audit.claims.printed import Printed
from wazn.audit.claims.recalls import check_recalls
from wazn.audit.claims.rows import Claim
from wazn.packages.report.findings import Check

_ITEMS_A_FOLD = 10
"""A class with this many items for each fold is taken to occur in them all."""


def check_classes(table: Sequence[Claim]) -> Iterator[Check]:
    """A row's `classes` must be all of the task's classes."""
    by_test_set: dict[tuple[object, ...], list[Claim]] = defaultdict(list)
    for claim in table:
        row, classes = claim.row, claim.row.classes
        if row.macro_f1_difference:
            yield _macro_f1_difference(claim, row.macro_f1_difference)
        if precisions := [
            f"{entry.name} {entry.precision}" for entry in classes if entry.precision
        ]:
            reason = "Precision depends on each control's predictions, so it needs a bundle."
            yield unchecked(f"{claim.id}/precision", ", ".join(precisions), reason)
        if classes and all(entry.recall for entry in classes):
            by_test_set[claim.protocol.target, row.condition, claim.test].append(claim)
    for rows in by_test_set.values():
        yield check_recalls(f"{rows[0].id}/" * (len(by_test_set) > 1) + "recall-changes", rows)


def _macro_f1_difference(claim: Claim, figure: Printed) -> Check:
    """Means over runs, folds and classes can be taken in any order."""
    name, classes = f"{claim.id}/macro_f1_difference", claim.row.classes
    changes = [entry.f1 for entry in classes if entry.f1]
    if not changes or len(changes) < len(classes):
        return unchecked(name, figure, "It needs every class's change in F1, or a bundle.")
    low = sum((change.low for change in changes), Fraction()) / len(changes)
    high = sum((change.high for change in changes), Fraction()) / len(changes)
    mean, holds = extent(float(low + high) / 2, float(low + high) / 2), figure.meets(low, high)
    reason = f"It is {'' if holds else 'not '}the mean of the classes' changes in F1."
    folds = claim.protocol.folds or 1
    count = len(folds) if isinstance(folds, tuple) else folds
    if not holds and count > 1 and any((e.support or 0) < _ITEMS_A_FOLD * count for e in classes):
        excuse = "But it need not be, if a fold lacks a class. Give each class's `support`."
        return unchecked(name, figure, f"{reason} {excuse}", mean)
    return decided(name, figure, mean, holds, reason)
