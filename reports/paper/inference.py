"""What the intervals and the verdicts on probes and systems mean."""

from wazn.packages.errors import first_few
from wazn.packages.report.findings import ALPHA, BeyondText, Command, Comparison, Findings
from wazn.packages.report.findings.common import FOLD_WIDENING
from wazn.packages.report.findings.scoring import PREFERENCE
from wazn.reports.names import Names
from wazn.reports.paper.part import Part, Sentence, from_to, margin_of, once
from wazn.reports.paper.works import AGRESTI_MIN, HOLM, JOHNSON, TWO_WAY_CLUSTERS
from wazn.reports.wording import counted


def unscored(found: Findings, names: Names) -> Part:
    sentences = []
    for row in found.unscored:
        scores = f"The scores of {names.target(row.target)} leave out"
        if row.rare:
            rare = (f"{name} ({counted(n, 'test item')})" for name, n in row.rare.items())
            sentences.append(f"{scores} {first_few(rare)}, too rare to score.")
        if row.untested:
            sentences.append(f"{scores} {first_few(row.untested)}, with no test item.")
    return Part(once(sentences), caption=once(sentences))


def intervals(found: Findings, _: Names) -> Part | None:
    if not found.predictions:
        return None
    gains = [row.gain for row in found.comparisons]
    gains += [row.gain for row in found.contrasts if row.target != PREFERENCE]
    limits = [gain.limits for gain in gains if gain.limits]
    fitted = {Command.COMPARE: "systems", Command.ADAPT: "adapters"}.get(found.command, "probes")
    units = "clusters of related test items"
    if limits and all(each.groups == each.items for each in limits):
        units = "test items, each its own cluster"
    clusters: Sentence = f"{from_to(each.groups for each in limits)} {units}" if limits else units
    if any(each.sentences for each in limits):
        clusters = t"{clusters}, crossed with their sentences {TWO_WAY_CLUSTERS}"
    sentences: list[Sentence] = [
        t"The {fitted}' 95% intervals come from a jackknife over {clusters}, widened for "
        t"small samples {AGRESTI_MIN} and for skew {JOHNSON}."
    ]
    folded = {len(stored.evidence.folds) > 1 for stored in found.predictions if stored.evidence}
    if True in folded:
        sentences.append(
            "Since folds share training items, their jackknife errors and permutation "
            f"distributions are widened by a factor of {FOLD_WIDENING:g}."
        )
    if False in folded:
        which = "On a single split, intervals" if True in folded else "They"
        sentences.append(f"{which} cover the sampling of test items, for the {fitted} as trained.")
    return Part(sentences)


def gain_verdicts(found: Findings, _: Names) -> Part | None:
    rows: list[BeyondText | Comparison] = [*found.beyond_text, *found.comparisons]
    if not rows:
        return None
    margin, draws = margin_of(found.settings), found.settings["draws"]
    ruled_out = f"a gain of {margin} is ruled out at that level"
    if any(row.nearby for row in rows):
        ruled_out += ", also under the penalties next to those that dev chose"
    if any(a.includes(b) for a in found.beyond_text for b in found.beyond_text):
        ruled_out += " (unless fewer of the same layers do add to the text)"
    sentences: list[Sentence] = [
        f"A gain is supported if both a permutation test that swaps whole clusters' predictions "
        f"({draws:,} draws) and the interval put it above zero (one-sided, α = {ALPHA:g}), not "
        f"supported if {ruled_out}, and otherwise inconclusive."
    ]
    caption = f"“Supported” is a gain above zero, and “not supported” rules out one of {margin}"
    sizes = [len(family) for family in (found.beyond_text, found.comparisons) if family]
    if max(sizes) == 1:
        sentences += ["The two questions are tested separately."] if sizes[1:] else []
        return Part(sentences, caption=[f"{caption} (one-sided α = {ALPHA:g})."])
    of = "of each of the two questions" if sizes[1:] else "of a gain"
    sentences.append(t"Holm's method corrects for the {from_to(sizes)} tests {of} {HOLM}.")
    return Part(sentences, caption=[f"{caption} (one-sided α = {ALPHA:g}, Holm-corrected)."])
