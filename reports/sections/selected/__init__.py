"""Are the layers that were chosen on dev better than other sets of layers?"""

from wazn.packages.errors import first_few
from wazn.packages.report.findings import Comparison, Findings
from wazn.reports.names import Names
from wazn.reports.section import Answer, Section
from wazn.reports.sections.selected.figures import charts, contender
from wazn.reports.sections.selected.tables import tables
from wazn.reports.sections.verdicts import metric_of, verdict_answer
from wazn.reports.wording import capitalised, in_words, percent

_OF_LAYERS = (
    "The K layers that were best on dev are probed together, and so are the controls: all sets of "
    "K layers, or a sample of them. Δ is the chosen set's lead over the controls' mean. This asks "
    "only whether the choice of layers matters. It doesn't ask whether the label is encoded."
)
_OF_SYSTEMS = "Δ is the selected one's lead in {} over the mean of its controls."
_LIMITS = (
    "“Supported” means better than the average control, not better than every one. “Not supported” "
    "means that the controls do about as well, however high or low that is. “Inconclusive” means "
    "that the test set can't tell, not that there is no effect.",
    "A verdict concerns this model, prompt and training set, on items like those of the test "
    "split.",
)


def section(found: Findings, names: Names) -> Section | None:
    if not found.comparisons:
        return None
    is_system = bool(found.comparisons[0].selection.system)
    return Section(
        "Does the selected system beat its controls?"
        if is_system
        else "Are the chosen layers special?",
        [_answer(found, row, names) for row in found.comparisons],
        _OF_LAYERS if found.layers else _OF_SYSTEMS.format(metric_of(found).name),
        _LIMITS,
        tables(found, names),
        charts(found, names),
    )


def _answer(found: Findings, row: Comparison, names: Names) -> Answer:
    layers, controls, metric = row.selection.layers, row.controls, metric_of(found)
    others = f"{'all' if controls.exhaustive else 'the'} {controls.count:,} controls on average"
    others = others if controls.count > 1 else "the control"
    if system := row.selection.system:
        who, subject, rivals, verb = system, system, "the average of its controls", "is"
        others += f" ({first_few(found.settings['controls'])})"
    else:
        who, size = capitalised(names.chosen(row, layers)), in_words(len(layers))
        subject, rivals, verb = f"the {size} chosen layers", f"the average set of {size}", "are"
        if len(layers) == 1:
            subject, rivals, verb = "the chosen layer", "the average layer", "is"
    finding = {
        "supported": f"{subject} {verb} better than {rivals}",
        "not-supported": f"{subject} {verb} little or no better than {rivals}",
        "inconclusive": f"the test set can't tell whether {subject} {verb} better than {rivals}",
    }[row.verdict]
    scores = (
        f"{who} scored {percent(metric.of(row.score))}%, and {others} "
        f"{percent(metric.of_controls(row))}%"
    )
    return verdict_answer(row, contender(row), finding, scores, names, found.settings["margin"])
