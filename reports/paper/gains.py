"""The questions that set one probe, or system, against another."""

from collections.abc import Iterator
from itertools import pairwise

from wazn.packages.errors import first_few
from wazn.packages.report.findings import (
    ALPHA,
    BeyondText,
    Command,
    Comparison,
    Contrast,
    ContrastVerdict,
    Findings,
    Transfer,
)
from wazn.packages.report.findings.scoring import PREFERENCE
from wazn.reports.names import Names
from wazn.reports.paper.part import (
    Block,
    Part,
    Row,
    Sentence,
    Unit,
    corrected,
    from_to,
    margin_of,
    once,
)
from wazn.reports.paper.probes import logistic_penalty
from wazn.reports.paper.works import BESAG_CLIFFORD, CONDITIONAL_PROBING, HOLM, SCHUIRMANN
from wazn.reports.sections.contrasts import condition_labels
from wazn.reports.sections.selected.figures import contender
from wazn.reports.sections.verdicts import metric_of
from wazn.reports.wording import capitalised, listed

_RANKINGS = {
    "dev": "their own probes' macro-F1 on dev",
    "separation": "the separation of the classes in train",
    "cka": "their linear CKA with train's labels",
}
_TEXTS = {
    "surface-text": "the word",
    "context-text": "its neighbours",
    "prompt-text": "the rest of the prompt",
}


def beyond_text(found: Findings, names: Names) -> Part | None:
    if not found.layers:
        return None
    sizes = sorted({row.selection.k or 0 for row in found.comparisons})
    sentences: list[Sentence] = [
        f"We rank the layers by {_RANKINGS[found.settings['rank_by']]}, and concatenate the best K "
        f"(K = {', '.join(map(str, sizes))})."
    ]
    if not (rows := found.beyond_text):
        return Part(sentences)
    sentences += [
        t"To measure what they add to the text {CONDITIONAL_PROBING}, we set a logistic regression "
        t"on the text and those layers against one on the text alone, in macro-F1 and in bits.",
        _text_alone(found),
    ]
    in_bits = [
        Row(names.task(row), f"K = {row.k}", delta=row.bits.delta, interval=row.bits.interval)
        for row in rows
        if row.bits
    ]
    gains = [_row(r, names, f"K = {r.k}", r.score.macro_f1, r.text_macro_f1) for r in rows]
    blocks = [
        Block("text and best K layers vs. text alone (macro-F1, %)", gains),
        Block("the same gain in bits per item", in_bits, Unit.BITS),
    ]
    return Part(sentences, blocks)


def _text_alone(found: Findings) -> str:
    """A baseline that adds no feature, as with a fixed prompt, is a copy of the one before it."""
    rows = pairwise(found.baselines)
    tried = {row.name for simpler, row in rows if row.dev_bits != simpler.dev_bits}
    first, *others = (text for name, text in _TEXTS.items() if name in tried)
    features = "character n-grams"
    if "surface-text" in tried:
        features += ", letter positions, pairs and counts, and shape"
    added = ""
    if others:
        added = f", joined by features of {' and of '.join(others)} if that lowers dev's log loss"
    return (
        f"The text's probe, with {logistic_penalty(found)}, reads the {features} of "
        f"{first.replace('the rest of ', '')}{added}."
    )


def _row(row: BeyondText | Comparison, names: Names, label: str, score: float, base: float) -> Row:
    gain = row.gain
    return Row(
        names.task(row), label, score, base, gain.delta, gain.interval, row.verdict, row.p_holm
    )


def _against_controls(found: Findings, names: Names, heading: str) -> Block:
    metric = metric_of(found)
    rows = [
        _row(row, names, contender(row), metric.of(row.score), metric.of_controls(row))
        for row in found.comparisons
    ]
    return Block(f"{heading} ({metric.name}, %)", rows)


def selected(found: Findings, names: Names) -> Part | None:
    """For probes on layers, or for a pilot's adapters."""
    if not found.comparisons or found.command is Command.COMPARE:
        return None
    if found.pilot:
        heading = "LoRA on the selected layers vs. the controls' mean"
        return Part(blocks=[_against_controls(found, names, heading)])
    sets = listed(_controls(found.comparisons))
    sentence: Sentence = (
        f"To test whether the choice of layers matters, we set the best K against the mean of "
        f"{sets}, at the same penalty"
    )
    is_sequential = found.settings["controls"] == "auto" and any(
        not row.controls.exhaustive and names.folds(row) == 1 for row in found.comparisons
    )
    if is_sequential:
        sentence = t"{sentence}; a sequential rule decides how many are drawn {BESAG_CLIFFORD}"
    block = _against_controls(found, names, "best K layers vs. the average K layers")
    return Part([t"{sentence}."], [block])


def _controls(rows: list[Comparison]) -> Iterator[str]:
    for k, is_all in sorted({(row.selection.k or 0, row.controls.exhaustive) for row in rows}):
        count = from_to(
            row.controls.count
            for row in rows
            if (row.selection.k, row.controls.exhaustive) == (k, is_all)
        )
        kind = "single layers" if k == 1 else f"sets of {k}"
        yield f"all {count} {kind}" if is_all else f"{count} random {kind}"


def systems(found: Findings, names: Names) -> Part | None:
    if found.command is not Command.COMPARE or not found.comparisons:
        return None
    (row,), (stored,) = found.comparisons, found.predictions
    controls = stored.contests[0][1:]
    rivals, heading = controls[0], "the selected system vs. its control"
    if controls[1:]:
        sample = "fixed" if found.settings["fixed_controls"] else "a random sample"
        rivals = (
            f"the mean of {len(controls):,} controls ({first_few(controls)}), taken as {sample}"
        )
        heading = "the selected system vs. its controls' mean"
    items = f"{len(stored.truth):,} test items"
    return Part(
        [f"We set {row.selection.system} against {rivals}, in {metric_of(found).name} on {items}."],
        [_against_controls(found, names, heading)],
        [f"All systems answer the same {items}."],
    )


def transfer(found: Findings, names: Names) -> Part | None:
    if not (rows := found.transfer):
        return None
    routes = listed(once(f"on {row.trained_on} and tested on {row.tested_on}" for row in rows))
    which = "All probes are" if found.layers else "Probes of the pattern are also"
    sentences = [
        f"{which} trained {routes}, leaving out those of the second kind that share a root, word "
        "or sentence with train or dev.",
        "For the transfer, the best layer on dev is scored on both kinds of item, weighted to one "
        "mix of classes; it is worse or better if the interval of the change excludes zero and "
        f"equivalent if that lies within {margin_of(found.settings)} of zero, with no correction "
        "for multiple tests.",
    ]
    if uncompared := once(label for row in rows for label in row.uncompared):
        sentences.append(f"The transfer leaves out {first_few(uncompared)}, too rare on one side.")
    by_route: dict[str, list[Row]] = {}
    for row in rows:
        heading = f"tested on {row.tested_on} vs. on {row.trained_on} (macro-F1, %)"
        by_route.setdefault(heading, []).extend(_changes(row, names))
    blocks = [Block(heading, changes) for heading, changes in by_route.items()]
    return Part(
        sentences,
        blocks,
        ["A transfer's verdict is for the best layer, and rests on its interval alone."],
    )


def _changes(row: Transfer, names: Names) -> Iterator[Row]:
    """A drop is a negative change, so that Δ is the score less the base here too."""
    for label, drop, verdict in [("layer", row.best, row.verdict), ("text", row.text, None)]:
        if drop:
            scores, (low, high) = (drop.away.macro_f1, drop.at_home.macro_f1), drop.interval
            yield Row(names.task(row), label, *scores, -drop.drop, (-high, -low), verdict)


def contrasts(found: Findings, names: Names) -> Part | None:
    """Those of probes and systems are one family, and those on minimal pairs another."""
    on_pairs = [row for row in found.contrasts if row.target == PREFERENCE]
    others = [row for row in found.contrasts if row.target != PREFERENCE]
    if not found.contrasts:
        return None
    margin, sentences = margin_of(found.settings), list[Sentence]()
    if found.layers and others:
        sentences.append("We also contrast the probes of the smallest K with each other.")
    correction = corrected(len(found.contrasts), "pair")
    if on_pairs and others:
        correction = t", after Holm's correction within probes and within minimal pairs {HOLM}"
    sentences.append(
        t"Of two conditions on the same test items, one is better if both a paired permutation "
        t"test over whole clusters and the interval find a difference (two-sided, α = {2 * ALPHA:g}"
        t"), and they are otherwise equivalent if two one-sided tests {SCHUIRMANN} put it within "
        t"{margin}{correction}."
    )
    metric, labels = metric_of(found), condition_labels(found, names)
    scores = {(row.target, row.name): metric.of(row.score) for row in found.conditions}
    for row in found.preferences:
        if row.condition is None:
            key = PREFERENCE, row.bundle
            scores[key], labels[key] = row.accuracy, names.model(row.bundle)

    def line(row: Contrast) -> Row:
        a, b = (row.target, row.a), (row.target, row.b)
        is_plain = row.target == PREFERENCE or found.command is Command.COMPARE
        subject = "" if is_plain else capitalised(names.target(row.target))
        figures = scores[a], scores[b], row.gain.delta, row.gain.interval
        return Row(subject, f"{labels[a]} vs. {labels[b]}", *figures, row.verdict, row.p_holm)

    blocks = [
        Block(f"the first vs. the second ({metric.name}, %)", list(map(line, others))),
        Block("one model vs. another on minimal pairs (accuracy, %)", list(map(line, on_pairs))),
    ]
    holm = ", Holm-corrected" if found.contrasts[1:] else ""
    note = f"“Better” and “worse” are two-sided (α = {2 * ALPHA:g}{holm})."
    if any(row.verdict is ContrastVerdict.EQUIVALENT for row in found.contrasts):
        note += f" “Equivalent” is shown to be within {margin}."
    return Part(sentences, blocks, [note])
