"""The evidence in bundles of `wazn score`, which is there already and needs no fitting."""

from collections.abc import Mapping

from wazn.audit.bundles import described
from wazn.packages.bundle import Bundle
from wazn.packages.bundle.pair_scores import ALONE, IN_CONTEXT, WUG, pair_scores
from wazn.packages.report.findings import Findings
from wazn.packages.report.findings.scoring import ScoredPairs, ScoredWug

_OF_THE_WUG = ("surface", "form", "pattern", "plural", "lexicality", "group", "frame")


def gather_scores(bundles: Mapping[str, Bundle]) -> Findings:
    found = Findings()
    for name, bundle in bundles.items():
        found.bundles.append(described(name, bundle, ()))
        if bundle.stated("recipe", "name") == WUG:
            found.scored_wug.append(_wug(name, bundle))
        else:
            found.scored_pairs.append(_pairs(name, bundle))
    return found


def _pairs(name: str, bundle: Bundle) -> ScoredPairs:
    items = bundle.items
    good, bad = pair_scores(bundle, IN_CONTEXT).T.tolist()
    good_alone, bad_alone = pair_scores(bundle, ALONE).T.tolist()
    return ScoredPairs(
        name,
        good=list(items["good"]),
        bad=list(items["bad"]),
        condition=list(items.get("condition")),
        group=list(items["group"]),
        good_logprob=good,
        bad_logprob=bad,
        good_alone=good_alone,
        bad_alone=bad_alone,
    )


def _wug(name: str, bundle: Bundle) -> ScoredWug:
    feminine, masculine = pair_scores(bundle, IN_CONTEXT).T
    columns = {column: list(bundle.items[column]) for column in _OF_THE_WUG}
    return ScoredWug(name, **columns, feminine_odds=(feminine - masculine).tolist())
