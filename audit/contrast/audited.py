"""The contrasts of an `audit run` on several bundles or positions, from its own probes."""

from collections.abc import Iterator, Mapping
from itertools import combinations

from wazn.audit.contrast.matching import rows_if_alike
from wazn.audit.contrast.verdicts import condition_name, contender, contrasts_among
from wazn.audit.settings import Settings
from wazn.packages.bundle import Bundle
from wazn.packages.errors import first_few
from wazn.packages.report.findings import Contender, Findings, Notice, Predictions, ProbeName
from wazn.reports.sections.study.sentences import best_curve

UNPAIRED = ("not-contrasted", "training-differs")
"""The codes of the warnings that are given here."""


def contrast_audited(
    found: Findings, bundles: Mapping[str, Bundle], settings: Settings
) -> Findings:
    """Each task's fewest selected layers against every other's, where they share test items."""
    chosen = list(_chosen(found))
    among, on_dev = [stored for stored, _ in chosen], settings.rank_by == "dev"
    conditions = [
        contender(stored, condition_name(stored, layers, among), layers, chosen_on_dev=on_dev)
        for stored, layers in chosen
        if sum(other.target == stored.target for other in among) > 1
    ]
    contrasts = contrasts_among(conditions, found.predictions, settings)
    paired = {(row.target, row.a, row.b) for row in contrasts}
    named = {(target, name) for target, *names in paired for name in names}
    return Findings(
        conditions=[row for row in conditions if (row.target, row.name) in named],
        contrasts=contrasts,
        warnings=list(_caveats(conditions, paired, bundles)),
    )


def _chosen(found: Findings) -> Iterator[tuple[Predictions, tuple[int, ...]]]:
    """In a study, the root and the pattern of the word alone, at their best layer and site."""
    for stored in found.predictions:
        source = stored.source
        if stored.contests:
            yield stored, ProbeName.stored(stored.contests[0][0]).layers
        elif source.get("kind") == "word" and stored.target in ("root", "pattern"):
            best, view = best_curve(found, stored.bundle, stored.target, "word"), stored.view
            if best and view and (best.lexicality, best.site) == (source["lexicality"], view.site):
                yield stored, (best.peak_layer,)


def _caveats(
    conditions: list[Contender], paired: set[tuple[str, str, str]], bundles: Mapping[str, Bundle]
) -> Iterator[Notice]:
    apart: dict[str, None] = {}
    unlike: dict[str, None] = {}
    for a, b in combinations(conditions, 2):
        if a.target == b.target and a.bundle != b.bundle:
            items, both = [bundles[c.bundle].items for c in (a, b)], f"{a.bundle} and {b.bundle}"
            if (a.target, a.name, b.name) not in paired:
                apart[both] = None
            elif not a.lexicality and rows_if_alike(items, a.target, "split") is None:
                unlike[both] = None
    advice = "`audit contrast` trains and tests their probes on the items that they share."
    if apart:
        yield Notice(UNPAIRED[0], (
            f"These bundles have different test items, so are not contrasted: {first_few(apart)}. "
            f"Their separate verdicts don't show which is the better. {advice}"
        ))  # fmt: skip
    if unlike:
        yield Notice(UNPAIRED[1], (
            f"These bundles share their test items, but not all others: {first_few(unlike)}. A "
            f"difference between them may come from what the probes were trained on. {advice}"
        ))  # fmt: skip
