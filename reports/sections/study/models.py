"""The study's table of models: each one's tokenizer, beside its probes and its answers."""

from collections.abc import Callable, Mapping
from typing import Any

from wazn.packages.report.findings import Findings
from wazn.reports.names import Names, provenance_at
from wazn.reports.render.tables import ReportTable, Spec, tabulate
from wazn.reports.sections.study.sentences import best_curve
from wazn.reports.wording import percent

Described = Mapping[str, Any]
"""An entry of `Findings.bundles`."""

_SHARES = {"Boundary-F1": "boundary_f1", "Morpheme-F1": "morpheme_f1", "Coverage": "coverage"}
_BRIEF = ("Model", "Fertility", "Morpheme-F1", "Root", "Pattern", "Nonce exact")
_ON_PROBES = (
    "Root and Pattern are a probe's macro-F1 on the word alone, at the layer that is best on dev."
)
_ON_ANSWERS = "Nonce exact and Real exact are the shares of words that the model derives exactly."
_ON_TOKENS = (
    "Fertility is the mean number of tokens in a word. Boundary-F1, Morpheme-F1 and Coverage say "
    "how well tokens match morphemes. All four are measured on real words from the lexicon. "
    "A few models can't show whether alignment predicts competence."
)


def models_table(found: Findings, names: Names) -> ReportTable:
    studied = {row.bundle for row in found.behaviour}
    bundles = [bundle for bundle in found.bundles if bundle["name"] in studied]

    def probe(target: str) -> Spec[Described]:
        def get(bundle: Described) -> float | None:
            curve = best_curve(found.curves, bundle["name"], target, "word")
            return curve.points[curve.peak_layer].score.macro_f1 if curve else None

        return target.title(), get, percent

    def exact(lexicality: str) -> Spec[Described]:
        shares = {
            row.bundle: row.value
            for row in found.behaviour
            if (row.kind, row.lexicality, row.measure) == ("apply", lexicality, "strict")
            and not row.pattern
        }
        return f"{lexicality.title()} exact", lambda bundle: shares.get(bundle["name"]), percent

    fertility, answers = _alignment("fertility"), [exact("nonce"), exact("real")]
    notes = {
        _ON_PROBES: True,
        _ON_ANSWERS: any(get(bundle) is not None for _, get, _ in answers for bundle in bundles),
        _ON_TOKENS: any(map(fertility, bundles)),
    }
    return tabulate(
        "models", "Tokenizers, probes and answers",
        " ".join(note for note, applies in notes.items() if applies),
        bundles,
        ("Bundle", lambda bundle: bundle["name"], None),
        ("Model", lambda bundle: names.model(bundle["name"]), str),
        ("Fertility", fertility, "{:.2f}".format),
        *((heading, _alignment(key), percent) for heading, key in _SHARES.items()),
        *map(probe, ("root", "pattern")),
        *answers,
        place="open", brief=_BRIEF,
    )  # fmt: skip


def _alignment(key: str) -> Callable[[Described], float | None]:
    """A figure from the provenance, which an imported or older bundle lacks."""

    def get(bundle: Described) -> float | None:
        value = provenance_at(bundle, "tokenizer", "alignment", key)
        return value if type(value) in (int, float) and 0 <= value < 1e6 else None

    return get
