"""Plan the tasks of an audit, so that no error waits for long work."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from wazn.audit.bundles import usual_target
from wazn.audit.fitting.tasks.checks import check_task
from wazn.audit.fitting.tasks.loading import load_task
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.fitting.tasks.transfer import TransferTask, transfer_task
from wazn.audit.selection.controls import ControlRule
from wazn.audit.settings import DEFAULT_K, ProbeSettings, SelectionSettings, Settings
from wazn.packages.bundle import Bundle, Site, View
from wazn.packages.errors import InputError


@dataclass(frozen=True)
class AuditJob:
    """One task to audit."""

    task: Task
    embeddings: Task | None
    """The same task on the input of the first layer, if the bundle has that."""
    transfer: TransferTask | None
    probing: ProbeSettings
    selection: SelectionSettings

    @property
    def control_rule(self) -> ControlRule:
        task = self.task
        return ControlRule(self.selection, task.layers, task.size, len(task.split("test")))


def plan_jobs(bundles: Mapping[str, Bundle], name: str, settings: Settings) -> list[AuditJob]:
    """A bundle's job for each target and position."""
    bundle, jobs = bundles[name], []
    tested = bundles.get(settings.test_on or "", bundle)
    views = dict.fromkeys(bundle.view(position, settings.site) for position in settings.positions)
    for target in dict.fromkeys(map(str.lower, settings.target_columns or [usual_target(bundle)])):
        for view in views:
            task, transfer = pose(bundles, name, target, view, settings)
            check_task(task)
            if transfer:
                check_task(transfer.at_home())
            embed, embeddings = View(view.position, Site.EMBED), None
            if embed != view and embed in bundle.views and embed in tested.views:
                embeddings = pose(bundles, name, target, embed, settings)[0]
            selection = replace(settings.selection, sizes=set_sizes(task, settings.sizes))
            jobs.append(AuditJob(task, embeddings, transfer, settings.probing, selection))
            for k in selection.sizes:
                jobs[-1].control_rule.stages(k)  # which refuses too many controls
    return jobs


def pose(
    bundles: Mapping[str, Bundle], name: str, target: str, view: View, settings: Settings
) -> tuple[Task, TransferTask | None]:
    """The task that is audited. Under a transfer, its test items are those of the other kind."""
    task = load_task(bundles[name], name, target, view)
    if settings.train_on is None and settings.test_on is None:
        return task, None
    transfer = transfer_task(task, bundles, settings.train_on, settings.test_on)
    return transfer.away(), transfer


def set_sizes(task: Task, asked: tuple[int, ...]) -> tuple[int, ...]:
    """The values of K to audit."""
    if max(asked, default=1) > task.layers:
        raise InputError(
            f"K = {max(asked)} is more than the {task.layers} layers of {task.items.source}."
        )
    return tuple(sorted(asked or (k for k in DEFAULT_K if k <= task.layers)))
