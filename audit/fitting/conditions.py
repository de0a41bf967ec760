"""Which conditions a contrast has, and their probes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import index
from typing import Any

from wazn.audit.bundles import is_our_split
from wazn.audit.fitting.evidence import stored_predictions
from wazn.audit.fitting.layers import LayerProbes
from wazn.audit.fitting.planning import set_sizes
from wazn.audit.fitting.record import Record, fit_folds
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.tasks.checks import check_folds
from wazn.audit.fitting.tasks.folds import (
    Flaw,
    fold_count,
    held_out_in,
    split_task,
    without_unknown_roots,
)
from wazn.audit.fitting.tasks.loading import load_task
from wazn.audit.fitting.tasks.matching import match_tasks
from wazn.audit.fitting.tasks.states import States
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.settings import ProbeSettings, Settings, TaskSettings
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

    folds: list[Task]
    named: list[LayerSet]
    chosen: tuple[int, ...]

    @property
    def task(self) -> Task:
        return self.folds[0]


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


def matched_tasks(
    bundles: Mapping[str, Bundle], target: str, settings: TaskSettings
) -> tuple[dict[str, Task], str | None]:
    """Each bundle's task on the items that all share, and an account of those if they differ."""
    tasks = [load_task(b, name, target, b.views[0], settings) for name, b in bundles.items()]
    are_ours = all(map(is_our_split, bundles.values()))
    is_folded = all(fold_count(task, are_ours, settings) > 1 for task in tasks)
    matched, account = match_tasks(tasks, is_folded)
    return dict(zip(bundles, matched, strict=True)), account


def shared_folds(
    tasks: Mapping[str, Task], are_ours: bool, settings: TaskSettings
) -> tuple[dict[str, list[Task]], list[Flaw]]:
    """The same splits for matched tasks, made from the items that name most roots."""
    fullest = min(tasks.values(), key=lambda task: list(task.items.get("root_key")).count(""))
    folds, flaws = split_task(fullest, are_ours, settings)
    folds, unknown = without_unknown_roots(folds)
    check_folds(folds)
    splits = [fold.items["split"] for fold in folds]
    by_bundle = {n: [task.with_column("split", s) for s in splits] for n, task in tasks.items()}
    return by_bundle, flaws + unknown


def plan_conditions(
    bundle: Bundle,
    folds: Sequence[Task],
    sets: Sequence[Any],
    sites: Sequence[str],
    settings: Settings,
) -> Iterator[Conditions]:
    """Every set of layers at every position and site. The embeddings have just the one layer."""
    views = [bundle.view(p, site) for p in settings.positions for site in sites or (None,)]
    for view in dict.fromkeys(views):
        states = States.of(bundle, view)
        placed = [replace(fold, states=states) for fold in folds]
        if view.site is Site.EMBED and (len(sites) > 1 or sets == [BEST]):
            yield Conditions(placed, [(0,)], ())
        else:
            named = dict.fromkeys(_checked(given, placed[0]) for given in sets if given != BEST)
            chosen = set_sizes(placed[0], settings.sizes or (1,))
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

    def fit(record: Record, lent: Resources) -> None:
        if conditions.chosen:
            probes = LayerProbes(record.task, settings, lent)
            record.add_curve(probes)
            for k in conditions.chosen:
                record.add_sets(probes, [probes.curve.top(k)], Role.selected(k))
            record.add_sets(probes, conditions.named)
            return
        for layers in conditions.named:
            alone = LayerProbes(_on_layers(record.task, layers), settings, lent)
            (answers,) = alone.predict([tuple(range(len(layers)))])
            record.add(ProbeName.of(layers), alone.probe_for(len(layers)), answers)

    records = fit_folds(conditions.folds, fit, resources)
    names = [*map(Role.selected, conditions.chosen), *map(ProbeName.of, conditions.named)]
    evidence = Evidence(Purpose.CONTRAST, held_out=held_out_in(conditions.folds), conditions=names)
    stored = stored_predictions(records, evidence)
    return replace(stored, position=conditions.task.states.view.position.value)


def _on_layers(task: Task, layers: LayerSet) -> Task:
    """As if the model had no others."""
    states = replace(task.states, layers=len(layers), read=lambda i: task.states.read(layers[i]))
    return replace(task, states=states)
