"""Plan the tasks of an audit, so that no error waits for long work."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from wazn.audit.bundles import is_our_split, usual_target
from wazn.audit.fitting.tasks.checks import check_folds, check_task
from wazn.audit.fitting.tasks.folds import Flaw, split_task, with_tests, without_unknown_roots
from wazn.audit.fitting.tasks.loading import check_merge, load_task
from wazn.audit.fitting.tasks.states import States
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.fitting.tasks.transfer import TransferTask, tested_only_on, transfer_task
from wazn.audit.selection.controls import ControlRule
from wazn.audit.settings import DEFAULT_K, ProbeSettings, SelectionSettings, Settings
from wazn.packages.bundle import Bundle, Site, View
from wazn.packages.errors import InputError
from wazn.packages.report.findings.evidence import AWAY, HOME

MAX_BREAKDOWN = 100
"""The most values that a column may have for the scores to be broken down by it."""


@dataclass(frozen=True)
class AuditJob:
    """One task to audit."""

    folds: list[Task]
    """The task under each of its splits. Under a transfer, it is tested on the other kind."""
    flaws: list[Flaw]
    own_split: Task | None
    """The task under its bundle's split, if the folds are others."""
    embeddings: States | None
    """The input of the first layer, if the bundle has that."""
    transfer: TransferTask | None
    probing: ProbeSettings
    selection: SelectionSettings
    breakdown: tuple[str, ...]

    @property
    def task(self) -> Task:
        return self.folds[0]

    @property
    def control_rule(self) -> ControlRule:
        task, tested = self.task, len(self.task.split("test"))
        return ControlRule(self.selection, task.layers, task.size, tested, len(self.folds))


def plan_jobs(bundles: Mapping[str, Bundle], name: str, settings: Settings) -> list[AuditJob]:
    """A bundle's job for each target and position."""
    bundle = bundles[name]
    views = dict.fromkeys(bundle.view(position, settings.site) for position in settings.positions)
    targets = list(dict.fromkeys(map(str.lower, settings.target_columns or [usual_target(bundle)])))
    check_merge([bundle], targets, settings.tasks)
    return [_plan(bundles, name, target, view, settings) for target in targets for view in views]


def pose(
    bundles: Mapping[str, Bundle], name: str, target: str, view: View, settings: Settings
) -> tuple[Task, TransferTask | None]:
    """The task under its bundle's split. Under a transfer, it is tested on the other kind."""
    task = load_task(bundles[name], name, target, view, settings.tasks)
    if settings.train_on is None and settings.test_on is None:
        return task, None
    transfer = transfer_task(task, bundles, settings.train_on, settings.test_on, settings.tasks)
    return tested_only_on(transfer.folds[0], AWAY), transfer


def set_sizes(task: Task, asked: tuple[int, ...]) -> tuple[int, ...]:
    """The values of K to audit."""
    if max(asked, default=1) > task.layers:
        raise InputError(
            f"K = {max(asked)} is more than the {task.layers} layers of {task.items.source}."
        )
    return tuple(sorted(asked or (k for k in DEFAULT_K if k <= task.layers)))


def _plan(
    bundles: Mapping[str, Bundle], name: str, target: str, view: View, settings: Settings
) -> AuditJob:
    task, transfer = pose(bundles, name, target, view, settings)
    at_home = transfer.home if transfer else task
    folds, flaws = split_task(at_home, is_our_split(bundles[name]), settings.tasks)
    if transfer:
        transfer = transfer.on_splits(folds)
        folds = transfer.folds
    folds, unknown = without_unknown_roots(folds)
    if transfer:
        transfer = replace(transfer, folds=folds)
        check_folds(with_tests([tested_only_on(fold, HOME) for fold in folds]))
        folds = with_tests([tested_only_on(fold, AWAY) for fold in folds])
    check_folds(folds)
    _check_breakdown(task, settings.breakdown)
    embed, embeddings = View(view.position, Site.EMBED), None
    sides = bundles[name], bundles.get(settings.test_on or "", bundles[name])
    if embed != view and all(embed in side.views for side in sides):
        embeddings = States.of(sides[0], embed)
        if sides[1] is not sides[0]:
            embeddings = embeddings.followed_by(States.of(sides[1], embed))
    selection = replace(settings.selection, sizes=set_sizes(task, settings.sizes))
    own_split = _if_sound(task) if len(folds) > 1 and not transfer else None
    job = AuditJob(
        folds, flaws + unknown, own_split, embeddings, transfer, settings.probing, selection,
        settings.breakdown,
    )  # fmt: skip
    for k in selection.sizes:
        job.control_rule.stages(k)  # which refuses too many controls
    return job


def _if_sound(task: Task) -> Task | None:
    try:
        check_task(task)
    except InputError:
        return None
    return task


def _check_breakdown(task: Task, columns: tuple[str, ...]) -> None:
    for column in columns:
        if (values := len(set(task.items[column]))) > MAX_BREAKDOWN:
            raise InputError(
                f"--by {column}: that column has {values:,} values, and the limit is "
                f"{MAX_BREAKDOWN}. To look at a few of them, add --keep {column}=A,B."
            )
