"""Is this condition better than that one?"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from textwrap import fill

from wazn.packages.report.findings import ALPHA, Command, Contender, Contrast, Findings
from wazn.packages.report.findings.scoring import PREFERENCE
from wazn.reports.inconclusive import weaknesses, why_undecided
from wazn.reports.names import POSITIONS, Names
from wazn.reports.render.tables import ReportTable, tabulate
from wazn.reports.section import BLUE, GREEN, GREY, PAGE, RED, Answer, Chart, Section, Tone
from wazn.reports.sections.forest import draw_forest
from wazn.reports.sections.verdicts import metric_of, mostly_in
from wazn.reports.wording import (
    capitalised,
    in_words,
    layer_list,
    layer_phrase,
    listed,
    p_value,
    percent,
    percent_span,
    points,
    span,
)

_TONES: dict[str, Tone] = {"better": "yes", "worse": "yes", "equivalent": "no"}
_COLOURS = {"better": GREEN, "worse": RED, "equivalent": BLUE, "inconclusive": GREY}
_SITES = {"attn": "after attention", "mlp": "after the MLP"}
_MOST_SENTENCES, _MOST_DRAWN = 10, 45
_LINE = 56

Labels = Mapping[tuple[str, str], str]
"""What a reader sees for each condition, by its target and name."""


def section(found: Findings, names: Names) -> Section | None:
    if not (rows := [row for row in found.contrasts if row.target != PREFERENCE]):
        return None
    labels = condition_labels(found, names)
    metric, margin, many = metric_of(found), found.settings["margin"], len(rows) > _MOST_SENTENCES
    tally = Counter(row.verdict for row in rows)
    summary = f"Of {len(rows):,} pairs, {listed(f'{n:,} {v}' for v, n in tally.most_common())}."
    limits = [
        "“Equivalent” means that the difference is shown to be within the margin. “Inconclusive” "
        "means that the test set can't tell, not that the two are alike.",
    ]
    if found.bundles:
        limits.append(
            "A verdict holds for the probes as they were fitted. It doesn't say why two models "
            "differ: that may be their size, data, tokenizer or training."
        )
    return Section(
        "Is one better than another?",
        [Answer(summary)] if many else [_answer(found, row, labels, names) for row in rows],
        f"Both sides of a pair answer the same test items. Δ is the first's {metric.name} less the "
        f"second's. The verdicts allow for the number of pairs, and the margin is {100 * margin:g} "
        "points.",
        limits,
        [_pairs(rows, labels, many, names), _conditions(found, labels, names)],
        [_chart(rows, labels, margin, names)] if len(rows) <= _MOST_DRAWN else [],
    )


def condition_labels(found: Findings, names: Names) -> dict[tuple[str, str], str]:
    rows = found.conditions
    return {(row.target, row.name): _label(row, rows, names) for row in rows}


def _label(row: Contender, others: Sequence[Contender], names: Names) -> str:
    """It says only what tells the condition from the others, and its layers."""
    if not row.layers:
        return row.name

    def varies(field: str) -> bool:
        return len({getattr(other, field) for other in others}) > 1

    layers = "the embeddings" if row.site == "embed" else layer_phrase(row.layers)
    if row.varies_by_fold:
        layers = (
            f"the best {in_words(len(row.layers))} layers" if row.layers[1:] else "the best layer"
        )
    details = [
        _SITES.get(row.site or "") if varies("site") else "",
        POSITIONS.get(row.position or "") if varies("position") else "",
        "the best on dev"
        * (row.chosen_on_dev and varies("chosen_on_dev") and layers.startswith("layer")),
    ]
    subject, *rest = filter(None, [names.model(row.bundle) * varies("bundle"), layers, *details])
    opening = f"{subject[:-1]}, " if subject.endswith(")") else f"{subject} ("
    return f"{opening}{', '.join(rest)})" if rest else subject


def _answer(found: Findings, row: Contrast, labels: Labels, names: Names) -> Answer:
    sides = {(c.target, c.name): c for c in found.conditions}
    first, second = (sides[row.target, name] for name in (row.a, row.b))
    a, b, gain = labels[row.target, row.a], labels[row.target, row.b], row.gain
    margin, metric, cause = found.settings["margin"], metric_of(found), ""
    verb = (
        "are" if first.layers and re.match(r"layers |the (embeddings|best \w+ layers)", a) else "is"
    )
    finding = f"{a} {verb} {row.verdict} {'to' if row.verdict == 'equivalent' else 'than'} {b}"
    if row.verdict == "inconclusive":
        finding, ending = f"the test set can't tell {a} from {b}", why_undecided(gain, margin)
        cause = weaknesses(gain.limits) if gain.limits else ""
        if found.command is Command.COMPARE and len(found.contrasts) == 1:
            ending, cause = (
                "The next section judges the same pair, and says what would settle it.",
                "",
            )
    elif row.verdict == "equivalent":
        ending = f"A difference of {100 * margin:g} points or more, either way, is ruled out."
    elif row.p_equivalent < ALPHA:
        ending = f"That is more than luck would explain, but under {100 * margin:g} points."
    else:
        ending = "That is more than luck would explain."
    if row.verdict in ("better", "worse"):
        finding += mostly_in(gain)
    if first.layers:
        roots = f" of {first.lexicality} words" if first.lexicality else ""
        finding = f"{capitalised(names.target(row.target))}{roots}: {finding}"
    elif row.verdict == "inconclusive":  # a system's name keeps its case
        finding = capitalised(finding)
    detail = (
        f"They score {percent(metric.of(first.score))}% and {percent(metric.of(second.score))}% "
        f"{metric.name}: a difference of {points(gain.delta)} points (95% interval "
        f"{span(gain.interval)}). {ending}"
    )
    return Answer(
        f"{finding}.{names.left_out(first)}",
        detail,
        _TONES.get(row.verdict, "unsure"),
        row.verdict,
        cause,
    )


def _pairs(rows: Sequence[Contrast], labels: Labels, many: bool, names: Names) -> ReportTable:
    several = len({row.target for row in rows}) > 1
    return tabulate(
        "contrasts", "Every pair",
        "In points. p Holm is the chance of so large a difference, either way, if there were none. "
        "It allows for the number of pairs, and the intervals don't.",
        rows,
        ("Target", lambda row: row.target, names.target if several else None),
        ("A", lambda row: row.a, None),
        ("B", lambda row: row.b, None),
        ("First", lambda row: labels[row.target, row.a], str),
        ("Second", lambda row: labels[row.target, row.b], str),
        ("Verdict", lambda row: row.verdict, str),
        ("Δ", lambda row: row.gain.delta, points),
        ("95% interval", lambda row: row.gain.interval, span),
        ("p Holm", lambda row: row.p_holm, p_value),
        ("Detectable", lambda row: row.gain.detectable, None),
        place="open" if many else "folded",
        brief=("Target", "First", "Second", "Δ", "95% interval", "Verdict") * many,
    )  # fmt: skip


def _conditions(found: Findings, labels: Labels, names: Names) -> ReportTable:
    several, pooled = len({row.target for row in found.conditions}) > 1, metric_of(found).pooled
    return tabulate(
        "conditions", "Every condition",
        "Scores on test, in percent. Two intervals may overlap where the paired test finds a "
        "difference.",
        found.conditions,
        ("Name", lambda row: row.name, None),
        ("Bundle", lambda row: row.bundle, None),
        ("Target", lambda row: row.target, names.target if several else None),
        ("Position", lambda row: row.position, None),
        ("Site", lambda row: row.site, None),
        ("Layers", lambda row: layer_list(row.layers) or None, None),
        ("Condition", lambda row: labels[row.target, row.name], str),
        ("Chosen on dev", lambda row: "yes" if row.chosen_on_dev else None, str),
        ("Accuracy", lambda row: row.score.accuracy, percent),
        ("Macro-F1", lambda row: None if pooled else row.score.macro_f1, percent),
        ("95% interval", lambda row: row.score.macro_f1_interval, percent_span),
    )  # fmt: skip


def _chart(rows: Sequence[Contrast], labels: Labels, margin: float, names: Names) -> Chart:
    several = len({row.target for row in rows}) > 1
    sides = [
        (f"{names.target(r.target)}: " * several + labels[r.target, r.a], labels[r.target, r.b])
        for r in rows
    ]
    # Long names would leave the plot no room.
    between = "\n− " if any(len(a + b) > _LINE for a, b in sides) else " − "
    texts = [between.join(fill(side, _LINE) for side in pair) for pair in sides]
    lines = [(text, row.gain, row.verdict) for text, row in zip(texts, rows, strict=True)]
    draw = partial(
        draw_forest, rows=lines, colours=_COLOURS, margins=[-margin, margin],
        title="The first less the second (points)",
    )  # fmt: skip
    height = 0.22 + 0.13 * max(text.count("\n") for text in texts)
    caption = "Each Δ with its 95% interval. Between the dotted lines, a difference doesn't matter."
    return Chart("contrasts", caption, (PAGE, 0.8 + height * len(rows)), draw)
