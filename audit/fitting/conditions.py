"""Which conditions a contrast has, and their probes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import index
from typing import Any

from wazn.audit.fitting.evidence import Record, stored_predictions
from wazn.audit.fitting.layers import LayerProbes
from wazn.audit.fitting.planning import set_sizes
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.tasks.loading import load_task
from wazn.audit.fitting.tasks.matching import match_tasks
from wazn.audit.fitting.tasks.states import States
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.settings import ProbeSettings, Settings
from wazn.packages.arguments import one_or_more
from wazn.packages.bundle import Bundle, Site
from wazn.packages.errors import InputError
from wazn.packages.report.findings import (
    Evidence,
    LayerSet,
    Predictions,
    ProbeName,
    Purpose,
    Role,
)

BEST = "best"
"""In place of numbers: the layers that are the best on dev."""

Layers = int | str | Sequence[int]


@dataclass(frozen=True)
class Conditions:
    """A task with its conditions: the named sets of layers, and the sizes of those to choose."""

    task: Task
    named: list[LayerSet]
    chosen: tuple[int, ...]


def layer_sets(given: Layers | Iterable[Layers]) -> list[Any]:
    """Each is `BEST` or a list of numbers. One may be given as `6`, `[6, 7]` or `"6,7"`."""
    sets: list[Any] = []
    for one in one_or_more(given):
        try:
            if not isinstance(one, str):
                sets.append(list(map(index, one if isinstance(one, Iterable) else [one])))
            elif one.strip().lower() == BEST:
                sets.append(BEST)
            else:
                sets.append(list(map(int, one.replace(",", " ").replace("+", " ").split())))
        except TypeError, ValueError:
            sets.append([])
        if not sets[-1]:
            raise InputError(f"{one!r} is not a layer, layers such as 6,7, or the word {BEST}.")
    return sets or [BEST]


def matched_tasks(bundles: Mapping[str, Bundle], target: str) -> tuple[dict[str, Task], str | None]:
    """Each bundle's task on the items that all share, and an account of those if they differ."""
    tasks, account = match_tasks(
        [load_task(bundle, name, target, bundle.views[0]) for name, bundle in bundles.items()]
    )
    return dict(zip(bundles, tasks, strict=True)), account


def plan_conditions(
    bundle: Bundle, task: Task, sets: Sequence[Any], sites: Sequence[str], settings: Settings
) -> Iterator[Conditions]:
    """Every set of layers at every position and site. The embeddings have just the one layer."""
    views = [bundle.view(p, site) for p in settings.positions for site in sites or (None,)]
    for view in dict.fromkeys(views):
        placed = replace(task, states=States.of(bundle, view))
        if view.site is Site.EMBED and (len(sites) > 1 or sets == [BEST]):
            yield Conditions(placed, [(0,)], ())
        else:
            named = dict.fromkeys(_checked(given, placed) for given in sets if given != BEST)
            chosen = set_sizes(placed, settings.sizes or (1,))
            yield Conditions(placed, list(named), chosen if BEST in sets else ())


def _checked(layers: Sequence[int], task: Task) -> LayerSet:
    for layer in layers:
        if not -task.layers <= layer < task.layers:
            raise InputError(
                f"{task.items.source} has no layer {layer} at {task.states.view}. Its layers run "
                f"from 0 to {task.layers - 1}."
            )
    return tuple(sorted({layer % task.layers for layer in layers}))


def fit_conditions(
    conditions: Conditions, settings: ProbeSettings, resources: Resources
) -> Predictions:
    """Where layers must be chosen, the probes are those of `audit run`.

    Otherwise no other layer is read, and each set's penalty is the best on dev for that set.
    """
    task, record = conditions.task, Record(conditions.task)
    if conditions.chosen:
        probes = LayerProbes(task, settings, resources)
        for k in conditions.chosen:
            record.add_sets(probes, [probes.curve.top(k)], Role.selected(k))
        for layers in conditions.named:
            record.add_sets(probes, [layers])
    else:
        for layers in conditions.named:
            alone = LayerProbes(_on_layers(task, layers), settings, resources)
            (answers,) = alone.predict([tuple(range(len(layers)))])
            record.add(ProbeName.of(layers), alone.probe_for(len(layers)), answers)
    names = [*map(Role.selected, conditions.chosen), *map(ProbeName.of, conditions.named)]
    stored = stored_predictions([record], Evidence(Purpose.CONTRAST, conditions=names))
    return replace(stored, position=task.states.view.position.value)


def _on_layers(task: Task, layers: LayerSet) -> Task:
    """As if the model had no others."""
    states = replace(task.states, layers=len(layers), read=lambda i: task.states.read(layers[i]))
    return replace(task, states=states)
