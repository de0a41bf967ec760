"""The evidence in bundles of `wazn score`, which is there already and needs no fitting."""

import operator
from collections.abc import Mapping, Sequence

from wazn.audit.bundles import described
from wazn.packages.arrays import Floats
from wazn.packages.bundle import Bundle
from wazn.packages.bundle.pair_scores import ALONE, IN_CONTEXT, WUG, pair_scores
from wazn.packages.report.findings import Findings
from wazn.packages.report.findings.scoring import ScoredPairs, ScoredWug
from wazn.packages.tables.choosing import kept
from wazn.packages.tables.table import Table

_OF_THE_WUG = ("surface", "form", "pattern", "plural", "lexicality", "group", "frame")


def gather_scores(
    bundles: Mapping[str, Bundle], keep: Mapping[str, Sequence[str]], by: Sequence[str]
) -> Findings:
    """Of the items that `keep` chooses. The columns `by` take the place of the conditions."""
    found = Findings()
    for name, bundle in bundles.items():
        found.bundles.append(described(name, bundle, ()))
        items = bundle.items.with_columns(row=list(map(str, range(len(bundle.items)))))
        for column, values in keep.items():
            items = kept(items, column, values)
        if bundle.stated("recipe", "name") == WUG:
            found.scored_wug.append(_wug(name, bundle, items))
        else:
            found.scored_pairs.append(_pairs(name, bundle, items, by))
    return found


def _pairs(name: str, bundle: Bundle, items: Table, by: Sequence[str]) -> ScoredPairs:
    good, bad = _scores(bundle, IN_CONTEXT, items).tolist()
    good_alone, bad_alone = _scores(bundle, ALONE, items).tolist()
    return ScoredPairs(
        name,
        good=list(items["good"]),
        bad=list(items["bad"]),
        condition=_conditions(items, by),
        group=list(items["group"]),
        good_logprob=good,
        bad_logprob=bad,
        good_alone=good_alone,
        bad_alone=bad_alone,
    )


def _conditions(items: Table, by: Sequence[str]) -> list[str]:
    """Such as `verb gender, distance=2`."""
    if not by:
        return list(items.get("condition"))
    prefixes = ["" if column == "condition" else f"{column}=" for column in by]
    rows = zip(*(items[column] for column in by), strict=True)
    return [", ".join(map(operator.add, prefixes, cells, strict=True)) for cells in rows]


def _wug(name: str, bundle: Bundle, items: Table) -> ScoredWug:
    feminine, masculine = _scores(bundle, IN_CONTEXT, items)
    columns = {column: list(items[column]) for column in _OF_THE_WUG}
    return ScoredWug(name, **columns, feminine_odds=(feminine - masculine).tolist())


def _scores(bundle: Bundle, dataset: str, items: Table) -> Floats:
    """[sentence, item]."""
    return pair_scores(bundle, dataset)[list(map(int, items["row"]))].T
