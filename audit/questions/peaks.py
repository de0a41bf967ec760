"""Where is a curve's peak?"""

from wazn.audit.inference.bands import best_set, simultaneous_band
from wazn.audit.inference.estimates import Estimates
from wazn.audit.questions.task import TaskEvidence
from wazn.audit.settings import InferenceSettings
from wazn.packages.report.findings import Findings, Peak


def find_peak(task: TaskEvidence, settings: InferenceSettings) -> Findings:
    source, view = task.stored.source, task.stored.view
    if view is None or task.layers < 2:
        return Findings()
    curve = Estimates.of_probes(task.test, task.curve)
    band = simultaneous_band(curve, settings.rng("band")).clip(0, 1)
    peak = Peak(
        *task.about,
        site=view.site.value,
        kind=source.get("kind"),
        lexicality=source.get("lexicality"),
        layers=tuple(best_set(curve, settings.rng("peak"))),
        band=[(low, high) for low, high in band.tolist()],
    )
    return Findings(peaks=[peak])
