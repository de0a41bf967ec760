"""Fit the probes of a transfer, which answer items of their own kind and of the other."""

from wazn.audit.fitting.evidence import stored_predictions
from wazn.audit.fitting.layers import LayerProbes
from wazn.audit.fitting.record import Record, fit_folds
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.tasks.transfer import TransferTask
from wazn.audit.fitting.text import add_text_baselines
from wazn.audit.settings import ProbeSettings
from wazn.packages.report.findings import Evidence, Predictions, Purpose
from wazn.packages.report.findings.evidence import SIDE


def fit_transfer(
    transfer: TransferTask, settings: ProbeSettings, resources: Resources
) -> Predictions:
    """Every choice is made on the dev items of the kind that the probes are trained on."""

    def fit(record: Record, lent: Resources) -> None:
        record.add_curve(LayerProbes(record.task, settings, lent))
        add_text_baselines(record, settings, lent)

    with resources.progress(f"Carrying the probes over to {transfer.tested_on}"):
        records = fit_folds(transfer.folds, fit, resources.quiet())
    evidence = Evidence(Purpose.TRANSFER, related_items=transfer.left_out)
    sides = {"trained_on": transfer.trained_on, "tested_on": transfer.tested_on}
    return stored_predictions(records, evidence, [SIDE], **sides)
