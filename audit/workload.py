"""What an audit will take, reckoned before it starts: roughly its seconds, and its disk."""

from collections.abc import Iterable

from wazn.audit.layers.probing import control_rule, set_sizes
from wazn.audit.layers.selection import sets_tried
from wazn.audit.probes.effort import TEXT_WIDTH, Effort
from wazn.audit.probes.solvers import matrix_store
from wazn.audit.settings import Settings
from wazn.audit.tasks.task import Task
from wazn.packages.runtime import checkpoints

_PENALTIES_TRIED = 5
_TEXT_BASELINES = 2
_BYTES_A_TASK = 2_000_000
_BYTES_AN_ITEM = 200


def effort_of(task: Task, width: int | None = None) -> Effort:
    return Effort(len(task.split("train")), width or task.states.width, len(task.classes))


def search_work(task: Task, settings: Settings, k: int, sets: int | None = None) -> float:
    """Of choosing the penalty for sets of k layers, and then fitting one."""
    is_fixed = (settings.alpha if settings.probe == "ridge" else settings.c) is not None
    if is_fixed:
        return effort_of(task)(k)
    return _PENALTIES_TRIED * effort_of(task)(k, sets or sets_tried(task, settings))


def curve_work(task: Task, settings: Settings) -> float:
    return search_work(task, settings, 1) + effort_of(task)(1, task.layers)


def selection_work(task: Task, settings: Settings) -> float:
    """Of the curve and of every K's controls, if they go to their last stage."""
    rule, effort = control_rule(task, settings), effort_of(task)
    return curve_work(task, settings) + sum(
        search_work(task, settings, k) + effort(k, rule.stages(k)[-1])
        for k in set_sizes(task, settings)
        if k > 1
    )


def text_work(task: Task, settings: Settings) -> float:
    return effort_of(task, TEXT_WIDTH)(1, _TEXT_BASELINES * (1 if settings.c else _PENALTIES_TRIED))


def analysis_work(task: Task, settings: Settings) -> float:
    """Of all that `analyse` fits."""
    effort, sizes = effort_of(task), set_sizes(task, settings)
    tried = 1 if settings.c else _PENALTIES_TRIED
    all_layers = search_work(task, settings, task.layers, 1)
    capacity = 2 * (effort(1, task.layers) + sum(map(effort, sizes)))
    joint = effort(2, task.layers) + tried * sum(effort(k + 1) for k in sizes)
    return (
        selection_work(task, settings) + all_layers + capacity + text_work(task, settings) + joint
    )


def check_disks(audited: Iterable[tuple[Task, Settings]]) -> None:
    """Refuse now if the output's disk, or the temporary one, would fill up."""
    size = 0
    for task, settings in audited:
        rule, train = control_rule(task, settings), len(set(task.rows[task.split("train")]))
        sizes = set_sizes(task, settings)
        probes = 3 * task.layers + sum(rule.stages(k)[-1] for k in sizes)
        # Predictions go to a checkpoint and to the report, and some probes' scores to a checkpoint.
        size += _BYTES_A_TASK + len(task.split("test")) * (4 * probes + _BYTES_AN_ITEM)
        searched = (len(sizes) + 1) * sets_tried(task, settings) + len(sizes) + _TEXT_BASELINES
        scored = task.layers + _PENALTIES_TRIED * searched
        size += 8 * len(task.classes) * len(task.items) * scored
        matrix_store.check_room(task.layers * train * min(4 * task.states.width, 12 * train))
    if kept := checkpoints.current():
        kept.check_room(size)
