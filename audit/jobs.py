"""The tasks of an audit: plan them all, and then run them as one family."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from wazn.audit.analysis import analyse, analyse_embeddings
from wazn.audit.contrast.peaks import find_peaks
from wazn.audit.inference.comparison import judge_family
from wazn.audit.layers.by_tokens import accuracy_by_tokens
from wazn.audit.layers.probing import control_rule, set_sizes
from wazn.audit.layers.resplits import for_resplits, resplit
from wazn.audit.parallel.workers import Threads, Workers
from wazn.audit.settings import Settings
from wazn.audit.tasks.checks import check_task
from wazn.audit.tasks.design_flaws import find_flaws
from wazn.audit.tasks.loading import described, load_task, usual_target
from wazn.audit.tasks.task import Task
from wazn.audit.transfer.analysis import measure_transfer
from wazn.audit.transfer.tasks import TransferTask, transfer_task
from wazn.audit.workload import analysis_work, check_disks, curve_work, selection_work, text_work
from wazn.packages import progress
from wazn.packages.bundle import Bundle, Site, View
from wazn.packages.report.findings import Findings, Notice
from wazn.packages.runtime import forecast

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """One task to audit."""

    bundle: Bundle
    settings: Settings
    task: Task
    embeddings: Task | None
    """The same task on the input of the first layer, if the bundle has that."""
    transfer: TransferTask | None
    tested: Bundle
    """The bundle that the test items come from."""

    @cached_property
    def work(self) -> float:
        """Roughly, in seconds."""
        task, settings = self.task, self.settings
        return (
            analysis_work(task, settings)
            + settings.resplits * selection_work(task, for_resplits(settings))
            + (curve_work(self.embeddings, settings) if self.embeddings else 0)
            + (curve_work(task, settings) + text_work(task, settings) if self.transfer else 0)
        )


def plan_jobs(bundles: Mapping[str, Bundle], name: str, settings: Settings) -> list[Job]:
    """A bundle's job for each target and position, checked so that no error waits for long work."""
    bundle, jobs = bundles[name], []
    tested = bundles.get(settings.test_on or "", bundle)
    views = dict.fromkeys(bundle.view(position, settings.site) for position in settings.positions)
    for target in dict.fromkeys(map(str.lower, settings.target_columns or [usual_target(bundle)])):
        for view in views:
            task, transfer = pose(bundles, name, target, view, settings)
            check_task(task)
            if transfer:
                check_task(transfer.at_home())
            for k in set_sizes(task, settings):
                control_rule(task, settings).stages(k)
            embed, embeddings = View(view.position, Site.EMBED), None
            if embed != view and embed in bundle.views and embed in tested.views:
                embeddings = pose(bundles, name, target, embed, settings)[0]
            jobs.append(Job(bundle, settings, task, embeddings, transfer, tested))
    return jobs


def pose(
    bundles: Mapping[str, Bundle], name: str, target: str, view: View, settings: Settings
) -> tuple[Task, TransferTask | None]:
    """The task that is audited. Under a transfer, its test items are those of the other kind."""
    task = load_task(bundles[name], name, target, view)
    if settings.train_on is None and settings.test_on is None:
        return task, None
    transfer = transfer_task(task, bundles, settings)
    return transfer.away(), transfer


def audit_jobs(
    found: Findings, jobs: Sequence[Job], family: Settings, workers: Workers | None = None
) -> None:
    """Add the findings of these jobs, judged as one family."""
    found.settings = asdict(family)
    check_disks((job.task, job.settings) for job in jobs)
    with forecast.whole("The whole audit", sum(job.work for job in jobs)):
        for job in jobs:
            task = job.task
            log.info("Auditing %s in %s, at %s", task.target, task.bundle, task.states.view)
            _describe(found, job, jobs, family)
            with forecast.part(job.work):
                found.extend(_run(job, workers or Threads()).at(task.states.view.position.value))
    found.peaks += find_peaks(found.predictions, family)
    found.beyond_text = judge_family(found.beyond_text, family.margin)
    found.comparisons = judge_family(found.comparisons, family.margin)


def _describe(found: Findings, job: Job, jobs: Sequence[Job], family: Settings) -> None:
    """Add the job's bundles and the flaws of its design, where they are new."""
    task = job.task
    views = [other.task.states.view for other in jobs if other.bundle is job.bundle]
    names = {task.bundle: job.bundle, family.test_on or "": job.tested}
    for name, bundle in list(names.items())[: 1 + (job.tested is not job.bundle)]:
        if all(name != other["name"] for other in found.bundles):
            found.bundles.append(described(name, bundle, views))
    flaws = (Notice(*flaw, task.bundle, task.target) for flaw in find_flaws(job.bundle, task))
    found.warnings += [notice for notice in flaws if notice not in found.warnings]


def _run(job: Job, workers: Workers) -> Findings:
    task = replace(job.task, states=job.task.states.held(), workers=workers)
    settings = job.settings
    found = analyse(task, settings)
    if settings.resplits:
        found.resplits = resplit(task, settings)
    stored, layers = found.predictions[0], found.comparisons[0].selection.layers
    text = found.beyond_text[0].baseline if found.beyond_text else None
    # Another bundle's rows follow this one's.
    first_row = 0 if job.tested is job.bundle else job.bundle.row_count
    found.accuracy_by_tokens += accuracy_by_tokens(job.tested, stored, layers, text, first_row)
    if job.embeddings:
        found.extend(analyse_embeddings(job.embeddings, settings))
    if job.transfer:
        with progress.task("Measuring the drop"):
            found.transfer.append(measure_transfer(job.transfer, settings))
    return found
