"""The findings that follow from a report's stored predictions and dev scores, with no bundle.

Running the audit again makes this needless, unless a bundle is missing or rounded. A finding that
is not derived here is then taken from that run, or else named as unchecked.
"""

from typing import Any

from wazn.audit.compare import system_conditions
from wazn.audit.contrast.peaks import find_peaks
from wazn.audit.contrast.verdicts import contender, contrasts_among, stored_for
from wazn.audit.inference.comparison import judge_family
from wazn.audit.reproduce.pilot import recalculate_pilot
from wazn.audit.reproduce.rerun import command_of, metric_in
from wazn.audit.reproduce.stored_task import StoredTask, compared_systems
from wazn.audit.reproduce.values import Values, flatten, is_name, kind_of
from wazn.audit.settings import Settings
from wazn.packages.report.findings import Contender, Findings
from wazn.packages.report.records import as_json

_NOT_DERIVED = {
    *("comparisons.compression", "comparisons.selectivity"),
    *("rivals.layers", "beyond_text.baseline"),
    *("conditions.layers", "conditions.chosen_on_dev"),
}
"""Fields that a finding must have, but that predictions can't confirm."""


def recalculate(stated: Findings, settings: Settings) -> Values:
    """Only the values that are derived: none is merely copied from the report."""
    tasks = [StoredTask(stored, stated, settings) for stored in stated.predictions]
    series: dict[str, Any] = {}
    comparisons = [row for task in tasks for row in task.comparisons()]
    beyond_text = [row for task in tasks for row in task.beyond_text()]
    conditions = _conditions(stated)
    document = {
        "comparisons": judge_family(comparisons, settings.margin),
        "beyond_text": judge_family(beyond_text, settings.margin),
        "beyond_text_by_layer": [row for task in tasks for row in task.beyond_text_by_layer()],
        "layers": [row for task in tasks for row in task.layers()],
        "embeddings": [row for task in tasks for row in task.embeddings()],
        "baselines": [row for task in tasks for row in task.baselines()],
        "rivals": [row for task in tasks for row in task.rivals()],
        "curves": [row for task in tasks for row in task.curves()],
        "conditions": conditions,
        "contrasts": contrasts_among(conditions, stated.predictions, settings, metric_in(stated)),
        "predictions": [task.contests() for task in tasks],
    }
    if command_of(stated) != "contrast":  # which probes only some layers
        document["peaks"] = list(find_peaks(stated.predictions, settings))
    if stated.pilot:
        document["pilot"] = recalculate_pilot(stated.pilot, stated.predictions[0])
    values = flatten(as_json(document, series), series)
    return {
        key: value
        for key, value in values.items()
        if kind_of(key) == "predictions.contests"
        or not (is_name(key) or kind_of(key) in _NOT_DERIVED)
    }


def _conditions(stated: Findings) -> list[Contender]:
    metric = metric_in(stated)
    if command_of(stated) == "compare":
        systems = compared_systems(stated)
        return system_conditions(stated.predictions[0], systems, metric)
    return [
        contender(stored_for(row, stated.predictions), row.name, row.layers, metric)
        for row in stated.conditions
    ]
