"""`audit contrast`: from bundles to verdicts on every two conditions."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from wazn.audit.contrast.conditions import (
    BEST,
    Layers,
    Plan,
    fit_conditions,
    layer_sets,
    matched_tasks,
    plan_conditions,
)
from wazn.audit.contrast.verdicts import condition_name, contender, contrasts_among
from wazn.audit.inference.scoring import metric_named
from wazn.audit.settings import Settings
from wazn.audit.tasks.design_flaws import find_flaws
from wazn.audit.tasks.loading import Paths, described, open_bundles, usual_target
from wazn.audit.tasks.stored import stored_predictions
from wazn.audit.workload import curve_work, search_work
from wazn.packages.arguments import one_or_more
from wazn.packages.bundle import Bundle
from wazn.packages.errors import InputError, first_few
from wazn.packages.report.findings import Findings, Notice, ProbeName
from wazn.packages.runtime import forecast
from wazn.reports.folder import reporting
from wazn.reports.report import Report

MAX_CONDITIONS = 32
"""For each target. They make 496 pairs, each of which needs 40,000 swaps."""

log = logging.getLogger(__name__)


def contrast_conditions(
    bundles: Paths,
    output: str | Path | None = None,
    settings: Settings | None = None,
    key: str | Path | None = None,
    *,
    layers: Layers | Iterable[Layers] = (),
    positions: str | Sequence[str] = (),
    sites: str | Sequence[str] = (),
    metric: str = "macro-f1",
) -> Report:
    """Say of every two conditions whether the first is better, worse or equivalent.

    There is a condition for each bundle, entry of `layers`, position and site. So `layers=[6, 11]`
    sets two layers against each other, and `layers=[[6, 7], "best"]` two together against the best
    on dev, which is also the default. All pairs of all targets are one family.
    """
    settings, sets, metric = settings or Settings(), layer_sets(layers), metric_named(metric)
    settings = replace(settings, position=positions or settings.position)
    sites = sites or settings.site or ()
    sites = one_or_more(sites)
    _check_settings(settings, BEST in sets)
    with open_bundles(bundles) as opened:
        plans, notices = _plan(opened, sets, sites, settings)
        with reporting(output, key) as found:
            asked = {"layers": sets, "sites": sites, "metric": metric}
            found.settings, found.warnings = asdict(settings) | asked, notices
            for name, bundle in opened.items():
                views = [plan.task.states.view for plan in plans if plan.task.bundle == name]
                found.bundles.append(described(name, bundle, views))
            with forecast.whole("The whole contrast", sum(_work(p, settings) for p in plans)):
                _fit(found, plans, settings, metric)
            found.contrasts = contrasts_among(found.conditions, found.predictions, settings, metric)
    return found


def _check_settings(settings: Settings, chooses: bool) -> None:
    for name in ("train_on", "test_on", "resplits", "rank_by"):
        if getattr(settings, name) != getattr(Settings(), name):
            raise InputError(
                f"A contrast takes no {name}. `audit run` does, and contrasts its bundles too."
            )
    if settings.sizes and not chooses:
        raise InputError(
            f"--k counts the layers that are chosen on dev, so it needs --layers {BEST}."
        )


def _plan(
    bundles: Mapping[str, Bundle], sets: Sequence[Layers], sites: Sequence[str], settings: Settings
) -> tuple[list[Plan], list[Notice]]:
    """All that can be refused is refused here, before any probe is fitted."""
    usual = list(dict.fromkeys(map(usual_target, bundles.values())))
    if not settings.targets and len(usual) > 1:
        raise InputError(f"The bundles' usual targets differ ({first_few(usual)}). Give --target.")
    if not bundles:
        raise InputError("Give at least one bundle.")
    plans, notices = [], []
    for target in dict.fromkeys(map(str.lower, settings.target_columns or usual)):
        tasks, account = matched_tasks(bundles, target)
        notices += [Notice("matched-on-shared-items", account, None, target)] if account else []
        of_target: list[Plan] = []
        for name, bundle in bundles.items():
            of_target += plan_conditions(bundle, tasks[name], sets, sites, settings)
            notices += [Notice(*flaw, name, target) for flaw in find_flaws(bundle, tasks[name])]
        count = sum(len(plan.named) + len(plan.chosen) for plan in of_target)
        if not 2 <= count <= MAX_CONDITIONS:
            raise InputError(
                "That is one condition, and a contrast needs two. Give another bundle, or repeat "
                "--layers, --position or --site, as in --layers 6 --layers 11."
                if count < 2
                else f"That makes {count:,} conditions, and the limit is {MAX_CONDITIONS}. To find "
                "the best of all layers, use `audit run`."
            )
        plans += of_target
    return plans, notices


def _work(plan: Plan, settings: Settings) -> float:
    """Roughly, in seconds."""
    if not plan.chosen:
        return sum(search_work(plan.task, settings, len(layers), 1) for layers in plan.named)
    sizes = {*plan.chosen, *map(len, plan.named)} - {1}
    return curve_work(plan.task, settings) + sum(search_work(plan.task, settings, k) for k in sizes)


def _fit(found: Findings, plans: Sequence[Plan], settings: Settings, metric: str) -> None:
    fits = []
    for plan in plans:
        task = plan.task
        log.info("Probing %s in %s, at %s", task.target, task.bundle, task.states.view)
        fits.append(list(fit_conditions(plan, settings)))
        answers = {ProbeName.of(fit.layers): (fit.probe, fit.predictions) for fit in fits[-1]}
        stored = stored_predictions(task, {str(name): pair for name, pair in answers.items()})
        found.predictions.append(replace(stored, position=task.states.view.position.value))
    for plan, stored, fitted in zip(plans, found.predictions, fits, strict=True):
        for layers, chosen, *_ in fitted:
            name = condition_name(stored, layers, found.predictions)
            name += f" ({BEST} on dev)" * (chosen and bool(plan.named))
            found.conditions.append(contender(stored, name, layers, metric, chosen))
