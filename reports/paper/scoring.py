"""Minimal pairs and the wug test."""

from collections import defaultdict

from wazn.packages.report.findings import ALPHA, Findings
from wazn.packages.report.findings.scoring import NEGLIGIBLE_LEAD, Preference, WugResult
from wazn.reports.names import Names, provenance_at, stated
from wazn.reports.paper.part import Block, Part, Row, Sentence, Unit, corrected, from_to, margin_of
from wazn.reports.paper.works import KAUF_IVANOVA, SALAZAR
from wazn.reports.wording import listed

_SCORES: dict[str, Sentence] = {
    "": "the summed log-probability of its tokens",
    "original": t"pseudo-log-likelihood {SALAZAR}",
    "word": t"pseudo-log-likelihood {SALAZAR} with the rest of each word masked {KAUF_IVANOVA}",
}


def scores(found: Findings, names: Names) -> Part:
    models: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for bundle in found.bundles:
        if provenance_at(bundle, "scoring"):
            pll = stated(bundle, "scoring", "pll")
            by_word = bool(pll) and not stated(bundle, "recipe", "whole_sentences")
            models[pll, by_word].append(names.model(bundle["name"]))
    sentences: list[Sentence] = []
    for (pll, by_word), scored in models.items():
        which = f"For {listed(scored)}, a" if len(models) > 1 else "A"
        word = ", over the one word that differs where a pair marks it" if by_word else ""
        sentences.append(t"{which} sentence is scored by {_SCORES.get(pll, pll)}{word}.")
    return Part(sentences)


def preferences(found: Findings, names: Names) -> Part | None:
    if not (rows := found.preferences):
        return None
    overall = [row for row in rows if row.condition is None]
    margin = margin_of(found.settings)
    sentences: list[Sentence] = [
        "A pair is right if its good sentence scores higher; a tie is wrong.",
        "We set accuracy against chance and three rules that know no grammar: choosing the shorter "
        "sentence, the model's choice between the differing words with no context, and its "
        "choices dealt at random among pairs with the same change.",
        "Each lead has a 95% jackknife interval over "
        f"{from_to(row.groups for row in overall)} groups of related pairs.",
        t"A preference is not supported if a lead of {margin} over one of the four is ruled out, "
        t"and otherwise supported if both the interval and an exact sign test over groups put "
        t"every lead above zero (one-sided, α = {ALPHA:g}){corrected(len(rows))}; it is untestable "
        t"if even a perfect model could not pass.",
    ]

    def line(row: Preference) -> Row:
        rule = max(row.baselines, key=lambda rule: rule.accuracy)
        figures = row.accuracy, rule.accuracy, rule.lead, rule.interval, row.verdict, row.p_holm
        return Row(names.model(row.bundle), row.condition or "all pairs", *figures)

    by_condition = [line(row) for row in rows if row.condition is not None]
    heading = "good sentence preferred vs. best blind rule (%)"
    blocks = [Block(heading, list(map(line, overall)))]
    blocks.append(Block("the same by condition", by_condition))
    caption = (
        f"A preference, over {from_to(row.pairs for row in overall)} pairs in all, is supported "
        "if it beats chance and three rules that are blind to grammar (Holm-corrected)."
    )
    return Part(sentences, blocks, [caption])


def wug(found: Findings, names: Names) -> Part | None:
    if not (rows := found.wug):
        return None
    frames = from_to(len(set(scored.frame)) for scored in found.scored_wug)
    roots = from_to(row.roots for row in rows)
    sentences: list[Sentence] = [
        f"The wug test fills {len({row.pattern for row in rows})} plural patterns with {roots} "
        f"invented roots, and measures the log-odds of feminine over masculine agreement in "
        f"{frames} sentence frames.",
        "A plural's leads over its singular, over scrambles of its letters and, where there are "
        "any, over those that keep its first letter have 95% jackknife intervals over roots.",
        t"A pattern is not supported if a lead of {NEGLIGIBLE_LEAD:g} over one of these is ruled "
        t"out, and otherwise supported if every lead is above zero (one-sided, α = {ALPHA:g})"
        t"{corrected(len(rows))}.",
        "A model that shows no such agreement with the plural suffix, or with real plurals, is "
        "untestable.",
    ]

    def line(row: WugResult) -> Row:
        label = f"{row.pattern} (control)" if row.is_control else row.pattern
        leads = [
            (row.over_singular, row.over_singular_interval),
            (row.over_scrambled, row.over_scrambled_interval),
        ]
        if row.over_same_start is not None and row.over_same_start_interval:
            leads.append((row.over_same_start, row.over_same_start_interval))
        figures = *min(leads), row.verdict, row.p_holm
        return Row(names.model(row.bundle), label, None, None, *figures)

    heading = "invented plural vs. its closest control (log-odds of feminine agreement)"
    caption = (
        f"A pattern, over {roots} invented roots, is supported if it beats both its singular and "
        "its scrambles (Holm-corrected)."
    )
    return Part(sentences, [Block(heading, list(map(line, rows)), Unit.LOG_ODDS)], [caption])
