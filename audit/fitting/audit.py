"""Fit every probe that `audit run` asks about, on one task."""

from collections.abc import Sequence
from dataclasses import replace

from wazn.audit.fitting.capacity import measure_capacity, shared_word_share
from wazn.audit.fitting.evidence import Record, stored_predictions
from wazn.audit.fitting.joint import add_joint_probes
from wazn.audit.fitting.layers import LayerProbes
from wazn.audit.fitting.planning import AuditJob
from wazn.audit.fitting.probes.solvers.plans import spread
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.fitting.text import add_text_baselines
from wazn.audit.fitting.transfer import fit_transfer
from wazn.audit.inference.pairing import items_digest
from wazn.audit.inference.scoring import MACRO_F1
from wazn.audit.selection.controls import ControlRule
from wazn.audit.settings import ProbeSettings, SelectionSettings
from wazn.packages.arrays import Floats
from wazn.packages.report.findings import Evidence, LayerSet, Predictions, Purpose, Role
from wazn.packages.report.findings.evidence import TOKENS
from wazn.packages.runtime.blas import blas_threads
from wazn.packages.splits import held_out_units


def fit_job(job: AuditJob, resources: Resources) -> list[Predictions]:
    """The evidence of the job's task, and then that of its embeddings and of its transfer."""
    task = replace(job.task, states=job.task.states.held())
    with blas_threads(1 if task.states.are_few else None):
        record = _fit_split(task, job.probing, job.selection, resources)
    items = task.used().items
    evidence = Evidence(
        Purpose.AUDIT,
        held_out=held_out_units(items),
        words_in_train=shared_word_share(task),
        items_digest=items_digest(items, task.target),
        sizes=job.selection.sizes,
        ranked_by=job.selection.rank_by,
    )
    fitted = [stored_predictions([record], evidence, [TOKENS])]
    if job.embeddings:
        record = Record(job.embeddings)
        record.add_curve(LayerProbes(job.embeddings, job.probing, resources))
        fitted.append(stored_predictions([record], Evidence(Purpose.EMBEDDINGS)))
    if job.transfer:
        fitted.append(fit_transfer(job.transfer, job.probing, resources))
    return [replace(stored, position=task.states.view.position.value) for stored in fitted]


def _fit_split(
    task: Task, probing: ProbeSettings, selection: SelectionSettings, resources: Resources
) -> Record:
    record = Record(task)
    selected = _add_layer_sets(record, LayerProbes(task, probing, resources), selection)
    with resources.progress("Probing the text, alone and with the layers"):
        if text := add_text_baselines(record, probing, resources.quiet()):
            add_joint_probes(record, text, selected, selection.rank_by, probing, resources.quiet())
    with resources.progress("Measuring the online code"):
        measure_capacity(record, selected, probing, resources.quiet())
    return record


def _add_layer_sets(
    record: Record, probes: LayerProbes, selection: SelectionSettings
) -> list[LayerSet]:
    """Every layer, and for each K the selected layers, their controls and their rivals."""
    task, test = record.task, record.task.held_out("test")
    record.add_curve(probes)

    def test_scores(sets: Sequence[LayerSet]) -> Floats:
        return test.metrics(probes.predict(sets))[:, MACRO_F1]

    rule = ControlRule(selection, task.layers, task.size, len(test.labels))
    selected = [probes.curve.top(k, selection.rank_by) for k in selection.sizes]
    for k, layers in zip(selection.sizes, selected, strict=True):
        record.controls[k] = rule.choose(layers, test_scores)
        rivals = _rivals(probes, k, selection.rank_by)
        record.add_sets(probes, [layers], Role.selected(k))
        record.add_sets(probes, [*record.controls[k], *rivals.values()])
        for name, rival in rivals.items():
            record.add_sets(probes, [rival], Role.rival(k, name))
    return selected


def _rivals(probes: LayerProbes, k: int, rank_by: str) -> dict[str, LayerSet]:
    curve, layers = probes.curve, probes.task.layers
    rivals = {
        "best-single-layer": curve.top(1),
        "evenly-spaced": spread(k, layers),
        "all-layers": tuple(range(layers)),
    }
    others = (name for name in curve.rankings if name != rank_by)
    return rivals | {f"top-by-{name}": curve.top(k, name) for name in others}
