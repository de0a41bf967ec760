"""Do an audit's jobs, and gather their evidence."""

import logging
from collections.abc import Mapping, Sequence

from wazn.audit.bundles import described
from wazn.audit.fitting.audit import fit_job
from wazn.audit.fitting.layers import sets_tried
from wazn.audit.fitting.planning import AuditJob
from wazn.audit.fitting.probes.solvers import matrix_store
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.tasks.design_flaws import find_flaws
from wazn.packages.bundle import Bundle
from wazn.packages.report.findings import Findings, Notice

_PENALTIES_TRIED = 5
_TEXT_BASELINES = 2
_BYTES_A_TASK = 2_000_000
_BYTES_AN_ITEM = 200

log = logging.getLogger(__name__)


def fit_jobs(
    jobs: Sequence[AuditJob], bundles: Mapping[str, Bundle], resources: Resources
) -> Findings:
    """The jobs' bundles, the flaws of their designs, and their predictions."""
    _check_disks(jobs, resources)
    found = Findings()
    for job in jobs:
        task = job.task
        log.info("Auditing %s in %s, at %s", task.target, task.bundle, task.states.view)
        views = [other.task.states.view for other in jobs if other.task.bundle == task.bundle]
        for name in (task.bundle, job.transfer.tested_on if job.transfer else task.bundle):
            if name in bundles and all(name != other["name"] for other in found.bundles):
                found.bundles.append(described(name, bundles[name], views))
        flaws = [*find_flaws(bundles[task.bundle], job.folds), *job.flaws]
        notices = (Notice(*flaw, task.bundle, task.target) for flaw in flaws)
        found.warnings += [notice for notice in notices if notice not in found.warnings]
        found.predictions += fit_job(job, resources)
    return found


def _check_disks(jobs: Sequence[AuditJob], resources: Resources) -> None:
    """Refuse now if the output's disk, or the temporary one, would fill up."""
    size = 0
    for job in jobs:
        task, sizes = job.task, job.selection.sizes
        train = len(set(task.rows[task.split("train")]))
        probes = 3 * task.layers + sum(job.control_rule.stages(k)[-1] for k in sizes)
        # Predictions go to a checkpoint and to the report, and some probes' scores to a checkpoint.
        tested = sum(len(fold.split("test")) for fold in job.folds)
        size += _BYTES_A_TASK + tested * (4 * probes + _BYTES_AN_ITEM)
        searched = (len(sizes) + 1) * sets_tried(task, job.probing) + len(sizes) + _TEXT_BASELINES
        scored = task.layers + _PENALTIES_TRIED * searched
        size += 8 * len(job.folds) * len(task.classes) * len(task.items) * scored
        matrix_store.check_room(task.layers * train * min(4 * task.states.width, 12 * train))
    if resources.checkpoints:
        resources.checkpoints.check_room(size)
