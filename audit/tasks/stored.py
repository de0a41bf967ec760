"""Predictions as a report stores them."""

from collections.abc import Mapping, Sequence

from wazn.audit.probes.fitting import LayerSet
from wazn.audit.probes.kinds import Probe
from wazn.audit.tasks.task import Task
from wazn.packages.arrays import Ints
from wazn.packages.report.findings import Predictions, ProbeName

Answers = Mapping[str, tuple[Probe | None, Ints]]
"""By a probe's name: how it was fitted, if it is a linear one, and its test predictions."""

_ITEM_COLUMNS = ("id", "surface", "group", "row")


def stored_predictions(
    task: Task, answers: Answers, contests: Sequence[Sequence[LayerSet]] = (), **source: str
) -> Predictions:
    """A task's test predictions, with all that it takes to score them and to fit them again.

    Each of `contests` lists a selected set of layers, and then its controls.
    """
    test = task.take(task.split("test").tolist())
    items = test.items.with_columns(row=list(map(str, test.rows)))
    columns = [*_ITEM_COLUMNS, *["sentence"] * any(items.get("sentence"))]

    def penalties(parameter: str) -> dict[str, float]:
        values = {name: probe and probe.value_of(parameter) for name, (probe, _) in answers.items()}
        return {name: value for name, value in values.items() if value}

    return Predictions(
        task.bundle,
        task.target,
        items={name: items.get(name) for name in columns},
        classes=task.classes,
        truth=task.labels[task.split("test")],
        probes={name: predictions for name, (_, predictions) in answers.items()},
        contests=[list(map(ProbeName.of, sets)) for sets in contests],
        source={"view": str(task.states.view), **source},
        alphas=penalties("alpha"),
        cs=penalties("c"),
    )
