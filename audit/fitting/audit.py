"""Fit every probe that `audit run` asks about, on one task."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from wazn.audit.fitting.capacity import measure_capacity, shared_word_share
from wazn.audit.fitting.evidence import stored_predictions
from wazn.audit.fitting.joint import add_joint_probes
from wazn.audit.fitting.layers import LayerProbes
from wazn.audit.fitting.planning import AuditJob
from wazn.audit.fitting.record import Record, fit_folds
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.tasks.folds import held_out_in
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.fitting.text import add_text_baselines
from wazn.audit.fitting.transfer import fit_transfer
from wazn.audit.inference.pairing import items_digest
from wazn.audit.inference.scoring import MACRO_F1
from wazn.audit.selection.ranking import spread
from wazn.packages.arrays import Floats
from wazn.packages.report.findings import (
    Evidence,
    Fold,
    LayerSet,
    Predictions,
    ProbeName,
    Purpose,
    Role,
)
from wazn.packages.report.findings.evidence import TOKENS


def fit_job(job: AuditJob, resources: Resources) -> list[Predictions]:
    """The evidence of the job's task, and then that of its embeddings and of its transfer."""
    records = fit_folds(job.folds, lambda record, lent: _fit_split(record, job, lent), resources)
    evidence = Evidence(
        Purpose.AUDIT,
        held_out=held_out_in(job.folds),
        words_in_train=fmean(map(shared_word_share, job.folds)),
        items_digest=items_digest(job.task.used().items, job.task.target),
        sizes=job.selection.sizes,
        ranked_by=job.selection.rank_by,
        penalty_sets=[records[0].penalty_sets[k] for k in job.selection.sizes],
        own_split=_choose_on(job.own_split, job, resources.quiet()) if job.own_split else None,
    )
    fitted = [stored_predictions(records, evidence, [TOKENS], job.breakdown)]
    if job.embeddings:
        folds = [replace(fold, states=job.embeddings) for fold in job.folds]
        quiet = resources.quiet()
        records = fit_folds(folds, lambda record, lent: _add_curve(record, job, lent), quiet)
        fitted.append(stored_predictions(records, Evidence(Purpose.EMBEDDINGS)))
    if job.transfer:
        fitted.append(fit_transfer(job.transfer, job.probing, resources))
    return [replace(stored, position=job.task.states.view.position.value) for stored in fitted]


def _add_curve(record: Record, job: AuditJob, resources: Resources) -> LayerProbes:
    probes = LayerProbes(record.task, job.probing, resources)
    record.add_curve(probes)
    return probes


def _choose_on(task: Task, job: AuditJob, resources: Resources) -> Fold:
    """The layers for a LoRA plan, whose test words mustn't have helped to choose them."""

    def choose(record: Record, lent: Resources) -> None:
        curve = _add_curve(record, job, lent).curve
        for k in job.selection.sizes:
            record.fold.roles[Role.selected(k)] = ProbeName.of(curve.top(k, job.selection.rank_by))

    return fit_folds([task], choose, resources)[0].fold


def _fit_split(record: Record, job: AuditJob, resources: Resources) -> None:
    selected, probing = _add_layer_sets(record, job, resources), job.probing
    with resources.progress("Probing the text, alone and with the layers"):
        if text := add_text_baselines(record, probing, resources.quiet()):
            rank_by = job.selection.rank_by
            add_joint_probes(record, text, selected, rank_by, probing, resources.quiet())
    if probing.thorough:
        with resources.progress("Measuring the online code"):
            measure_capacity(record, selected, probing, resources.quiet())


def _add_layer_sets(record: Record, job: AuditJob, resources: Resources) -> list[LayerSet]:
    """Every layer, and for each K the selected layers, their controls and any rivals."""
    probes, selection = _add_curve(record, job, resources), job.selection
    test = record.task.held_out("test")

    def test_scores(sets: Sequence[LayerSet]) -> Floats:
        return test.metrics(probes.predict(sets))[:, MACRO_F1]

    selected = [probes.curve.top(k, selection.rank_by) for k in selection.sizes]
    for k, layers in zip(selection.sizes, selected, strict=True):
        record.controls[k] = job.control_rule.choose(layers, test_scores)
        record.add_sets(probes, [layers, *record.controls[k]])
        record.fold.roles[Role.selected(k)] = ProbeName.of(layers)
        record.add_nearby_penalties(probes, layers)
        if job.probing.thorough:
            for name, rival in _rivals(probes, k, selection.rank_by).items():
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
