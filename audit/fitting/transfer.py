"""Fit the probes of a transfer, which answer items of their own kind and of the other."""

from wazn.audit.fitting.evidence import Record, stored_predictions
from wazn.audit.fitting.layers import LayerProbes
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
    record = Record(transfer.both)
    with resources.progress(f"Carrying the probes over to {transfer.tested_on}"):
        record.add_curve(LayerProbes(transfer.both, settings, resources.quiet()))
        add_text_baselines(record, settings, resources.quiet())
    evidence = Evidence(Purpose.TRANSFER, related_items=transfer.left_out)
    sides = {"trained_on": transfer.trained_on, "tested_on": transfer.tested_on}
    return stored_predictions([record], evidence, [SIDE], **sides)
