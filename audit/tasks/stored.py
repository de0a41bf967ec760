"""Predictions as a report stores them."""

from collections.abc import Mapping, Sequence

from wazn.audit.probes.fitting import LayerSet
from wazn.audit.probes.kinds import Probe
from wazn.audit.tasks.task import Task
from wazn.packages.arrays import Ints
from wazn.reports.findings import Predictions

_PREFIX = "layers "
_ITEM_COLUMNS = ("id", "surface", "group", "row")


def probe_name(group: Sequence[int]) -> str:
    """`layers 7+8`."""
    return _PREFIX + "+".join(map(str, group))


def layers_of(name: str) -> LayerSet | None:
    """The layers in a probe's name; None for a baseline or another tool's system."""
    return (
        tuple(map(int, name.removeprefix(_PREFIX).split("+"))) if name.startswith(_PREFIX) else None
    )


def stored_predictions(
    task: Task,
    groups: Mapping[LayerSet, Ints],
    probes: Mapping[LayerSet, Probe],
    others: Mapping[str, Ints],
    contests: Sequence[Sequence[LayerSet]] = (),
    **source: str,
) -> Predictions:
    """A task's test predictions, with all that it takes to score them and to fit them again."""
    test = task.take(task.split("test").tolist())
    items = test.items.with_columns(row=list(map(str, test.rows)))
    return Predictions(
        task.bundle,
        task.target,
        items={name: items.get(name) for name in _ITEM_COLUMNS},
        classes=task.classes,
        truth=task.labels[task.split("test")],
        probes={**others, **{probe_name(group): own for group, own in groups.items()}},
        contests=[list(map(probe_name, contest)) for contest in contests],
        source={"view": task.view, **source},
        alphas={probe_name(g): a for g, probe in probes.items() if (a := probe.value_of("alpha"))},
    )
