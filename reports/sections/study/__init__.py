"""Where do root and pattern live, and can the model apply one to the other?"""

from wazn.packages.report.findings import Findings
from wazn.reports.names import Names
from wazn.reports.section import Section
from wazn.reports.sections.decodable import NOT_ABSENT, NOT_CAUSAL
from wazn.reports.sections.study.figures import charts
from wazn.reports.sections.study.sentences import answers
from wazn.reports.sections.study.tables import tables

_TWO_KINDS = (
    "A probe is a linear classifier that is fitted to a layer's states. Its score is macro-F1, "
    "which counts every class equally. The real test shows the model only the derived word. A "
    "prompt that asks it to apply a pattern to a root states both labels, so probing that, as "
    "--thorough does, is a positive control."
)
_LIMITS = (
    "Root and pattern can be read off a word's letters, so compare each probe with the text alone.",
    NOT_ABSENT,
    "The subspaces describe the fitted probes. Their overlap can't tell whether the model has "
    "memorised words or has learnt a rule.",
    "A difference between two models doesn't show that their size is the cause: they also differ "
    "in their data, tokenizers and training.",
    NOT_CAUSAL,
)


def section(found: Findings, names: Names) -> Section | None:
    if not found.behaviour:
        return None
    return Section(
        "Where do root and pattern live?",
        list(answers(found, names)),
        _TWO_KINDS,
        _LIMITS,
        tables(found, names),
        list(charts(found, names)),
    )
