"""`audit contrast`: from bundles to verdicts on every two conditions."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from wazn.audit.auditing import auditing
from wazn.audit.bundles import Paths, described, is_our_split, open_bundles, usual_target
from wazn.audit.fitting.conditions import (
    BEST,
    Conditions,
    Layers,
    fit_conditions,
    layer_sets,
    matched_tasks,
    plan_conditions,
    shared_folds,
)
from wazn.audit.fitting.tasks.design_flaws import find_flaws
from wazn.audit.fitting.tasks.loading import check_merge
from wazn.audit.inference.scoring import metric_named
from wazn.audit.settings import Settings
from wazn.packages.arguments import one_or_more
from wazn.packages.bundle import Bundle
from wazn.packages.errors import InputError, first_few
from wazn.packages.report.findings import Command, Notice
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
        recorded = asdict(settings) | {"layers": sets, "sites": sites, "metric": metric}
        with auditing(Command.CONTRAST, recorded, output, key) as (found, resources):
            found.warnings = notices
            for name, bundle in opened.items():
                views = [plan.task.states.view for plan in plans if plan.task.bundle == name]
                found.bundles.append(described(name, bundle, views))
            for plan in plans:
                task = plan.task
                log.info("Probing %s in %s, at %s", task.target, task.bundle, task.states.view)
                found.predictions.append(fit_conditions(plan, settings.probing, resources))
    return found


def _check_settings(settings: Settings, chooses: bool) -> None:
    for name in ("train_on", "test_on", "rank_by", "by"):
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
) -> tuple[list[Conditions], list[Notice]]:
    """All that can be refused is refused here, before any probe is fitted."""
    usual = list(dict.fromkeys(map(usual_target, bundles.values())))
    if not settings.targets and len(usual) > 1:
        raise InputError(f"The bundles' usual targets differ ({first_few(usual)}). Give --target.")
    if not bundles:
        raise InputError("Give at least one bundle.")
    plans, notices = [], []
    targets = list(dict.fromkeys(map(str.lower, settings.target_columns or usual)))
    check_merge(list(bundles.values()), targets, settings.tasks)
    for target in targets:
        tasks, account = matched_tasks(bundles, target, settings.tasks)
        folds, flaws = shared_folds(tasks, all(map(is_our_split, bundles.values())), settings.tasks)
        notices += [Notice(*flaw, None, target) for flaw in flaws]
        notices += [Notice("matched-on-shared-items", account, None, target)] if account else []
        of_target: list[Conditions] = []
        for name, bundle in bundles.items():
            of_target += plan_conditions(bundle, folds[name], sets, sites, settings)
            notices += [Notice(*flaw, name, target) for flaw in find_flaws(bundle, folds[name])]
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
