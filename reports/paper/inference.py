"""What the intervals and the verdicts on probes and systems mean."""

from collections import defaultdict

from wazn.packages.errors import first_few
from wazn.packages.report.findings import ALPHA, BeyondText, Command, Comparison, Findings, Unscored
from wazn.packages.report.findings.common import FOLD_WIDENING
from wazn.packages.report.findings.scoring import PREFERENCE
from wazn.reports.names import Names
from wazn.reports.paper.part import Part, Sentence, from_to, margin_of, once
from wazn.reports.paper.works import AGRESTI_MIN, HOLM, JOHNSON, TWO_WAY_CLUSTERS
from wazn.reports.wording import counted, listed


def unscored(found: Findings, names: Names) -> Part:
    """What all the tasks of a target leave out is said once."""
    about: dict[tuple[str, str], list[Unscored]] = defaultdict(list)
    for row in found.unscored:
        rare = (f"{name} ({counted(n, 'test item')})" for name, n in row.rare.items())
        clauses = [f"{first_few(rare)}, too rare to score"] if row.rare else []
        clauses += [f"{first_few(row.untested)}, with no test item"] if row.untested else []
        about[row.target, ", and ".join(clauses)].append(row)
    sentences = []
    for (target, classes), rows in about.items():
        subject, bundles = names.target(target), once(row.bundle for row in rows)
        if any(s.target == target and s.bundle not in bundles for s in found.predictions):
            subject += f" in {listed(map(names.model, bundles))}"
        sentences.append(f"The scores of {subject} leave out {classes}.")
    return Part(sentences, caption=sentences)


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
    in_bits = ", except in bits," if found.beyond_text else ""
    sentences: list[Sentence] = [
        t"The 95% intervals for the {fitted}, as they were trained, come from a jackknife over "
        t"{clusters}, widened for skew {JOHNSON} and{in_bits} for small samples {AGRESTI_MIN}."
    ]
    if any(stored.evidence and stored.evidence.folds[1:] for stored in found.predictions):
        sentences.append(
            "Since folds share training items, their jackknife errors and permutation "
            f"distributions are widened by a factor of {FOLD_WIDENING:g}."
        )
    return Part(sentences)


def gain_verdicts(found: Findings, _: Names) -> Part | None:
    rows: list[BeyondText | Comparison] = [*found.beyond_text, *found.comparisons]
    if not rows:
        return None
    margin, draws = margin_of(found.settings), found.settings["draws"]
    ruled_out = f"a gain of {margin} is ruled out at that level"
    if any(row.nearby for row in rows):
        ruled_out += ", also under the penalties next to those that dev chose"
    if found.beyond_text:
        is_nested = any(a.includes(b) for a in found.beyond_text for b in found.beyond_text)
        fewer = ", or fewer of them add to it" if is_nested else ""
        ruled_out += f" (unless the layers alone lead the text by that much{fewer})"
    sentences: list[Sentence] = [
        f"A gain is supported if both a permutation test that swaps whole clusters' predictions "
        f"({draws:,} draws) and the interval put it above zero (one-sided, α = {ALPHA:g}), not "
        f"supported if {ruled_out}, and otherwise inconclusive."
    ]
    caption = f"“Supported” is a gain above zero, and “not supported” rules out one of {margin}"
    sizes = [len(family) for family in (found.beyond_text, found.comparisons) if family]
    if max(sizes) == 1:
        apart = "The tests against the text and against other layers are judged separately."
        sentences += [apart] if sizes[1:] else []
        return Part(sentences, caption=[f"{caption} (one-sided α = {ALPHA:g})."])
    tests = f"the {sizes[0]:,} tests"
    if sizes[1:]:
        tests += f" against the text, and separately for the {sizes[1]:,} against other layers"
    sentences.append(t"Holm's method corrects for {tests} {HOLM}.")
    return Part(sentences, caption=[f"{caption} (one-sided α = {ALPHA:g}, Holm-corrected)."])
