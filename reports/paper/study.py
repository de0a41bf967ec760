"""The study of roots and patterns, which describes and gives no verdict."""

from collections.abc import Iterator

from wazn.packages.report.findings import Findings, Reads
from wazn.packages.report.findings.study import best_curve
from wazn.reports.names import Names
from wazn.reports.paper.part import Block, Part, Row, from_to, once
from wazn.reports.wording import listed

_TARGETS = {
    **dict.fromkeys(("radical1", "radical2", "radical3"), "each radical"),
    "root": "the root",
    "pattern": "the pattern",
}


def part(found: Findings, names: Names) -> Part | None:
    if not found.behaviour:
        return None
    bundles, probes = once(row.bundle for row in found.behaviour), []
    for bundle in bundles:
        for target in ("root", "pattern"):
            if curve := best_curve(found.curves, bundle, target, "word"):
                score = curve.points[curve.peak_layer].score
                label = f"{target}, {curve.lexicality}"
                figures = score.macro_f1, curve.text_macro_f1, None, score.macro_f1_interval
                probes.append(Row(names.model(bundle), label, *figures))
    derived = [
        Row(names.model(row.bundle), f"{row.lexicality} roots", row.value, interval=row.interval)
        for row in found.behaviour
        if (row.kind, row.measure, row.pattern) == ("apply", "strict", None)
        and row.lexicality in ("nonce", "real")
    ]
    sentences = [*_probes(found), *_geometry(found)]
    if derived:
        sentences.append(
            "Asked to apply a pattern to a root, a model is right if the first line of its greedy "
            "answer is the word, vowels included; that share has Wilson's interval at the "
            "effective number of items, clustered by root."
        )
    blocks = [
        Block("best layer on dev vs. text alone (macro-F1, %)", probes),
        Block("words derived exactly (%)", derived),
    ]
    return Part(sentences, blocks, ["The study's scores are descriptive, and have no verdict."])


def _probes(found: Findings) -> Iterator[str]:
    if not (of_words := [curve for curve in found.curves if curve.kind == "word"]):
        return
    targets = listed(once(_TARGETS.get(curve.target, curve.target) for curve in of_words))
    kinds = listed(once(curve.lexicality for curve in of_words))
    yield f"At every layer, we probe {targets} from the word alone, for {kinds} roots."
    for target in ("root", "pattern"):
        bundles = once(curve.bundle for curve in of_words)
        best = list(filter(None, (best_curve(of_words, b, target, "word") for b in bundles)))
        if best:
            tested = from_to(curve.points[0].score.tested for curve in best)
            yield (
                f"The {target} ({from_to(curve.classes for curve in best)} classes) is tested on "
                f"{tested} words of new {listed(once(f'{c.held_out}s' for c in best))}."
            )
    yield (
        "We report the layer and site with the best macro-F1 on dev, beside a logistic regression "
        "on the text alone."
    )
    if any(name.reads is Reads.PERCEPTRON for p in found.predictions for name in p.names):
        yield "Some layers whose probe is at chance also get a perceptron with one hidden layer."


def _geometry(found: Findings) -> Iterator[str]:
    if found.entanglement:
        yield (
            "The overlap of root and pattern is the mean squared cosine of the principal angles "
            "between their ridge probes' subspaces, against pattern labels shuffled within roots."
        )
    if found.similarities:
        words = from_to(row.items for row in found.similarities)
        yield f"Layers are compared by debiased linear CKA on {words} words."
