"""`audit run`: from bundles to a signed report."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from wazn.audit.analysis import analyse, analyse_embeddings
from wazn.audit.inference.comparison import judge_family
from wazn.audit.layers.probing import set_sizes
from wazn.audit.layers.resplits import resplit
from wazn.audit.layers.selection import control_count
from wazn.audit.parallel.workers import Threads, Workers
from wazn.audit.settings import Settings
from wazn.audit.study.analysis import analyse_studies
from wazn.audit.tasks.design_flaws import find_flaws
from wazn.audit.tasks.task import Task, load_task
from wazn.packages import progress
from wazn.packages.bundle import Bundle, Site, View, open_bundle
from wazn.packages.errors import InputError, first_few, missing_extra
from wazn.reports.findings import Findings, Notice
from wazn.reports.folder import reporting
from wazn.reports.report import Report

log = logging.getLogger(__name__)


class Job(NamedTuple):
    """One task to audit, with the bundle that it comes from."""

    bundle: Bundle
    task: Task
    settings: Settings


def run_audit(
    bundles: str | Path | Sequence[str | Path],
    output: str | Path | None = None,
    settings: Settings | None = None,
    key: str | Path | None = None,
    scheduler: str | None = None,
) -> Report:
    """Probe every layer, and test what the best ones add to the text and to other layers.

    Each of those two questions has one family for Holm's correction, of all bundles, targets,
    positions and values of K. With `output`, the report is written there and signed with `key`, by
    default the user's personal key. A bundle of the root-and-pattern study gets that study's
    analyses, unless targets are given. `scheduler` is the address of a Dask cluster, which then
    fits the probes, to the same result.
    """
    with open_bundles(bundles) as opened:
        return audit_bundles(opened, settings or Settings(), output, key, scheduler)


def audit_bundles(
    bundles: Mapping[str, Bundle],
    settings: Settings,
    output: str | Path | None = None,
    key: str | Path | None = None,
    scheduler: str | None = None,
) -> Report:
    """As `run_audit`, for open bundles under the names that the report is to give them."""
    studies = {
        n: b for n, b in bundles.items() if b.stated("recipe", "study") and not settings.targets
    }
    if studies and (settings.k or settings.positions[1:]):
        option = "--k" if settings.k else "a second --position"
        raise InputError(f"For a study's bundle, {option} needs a --target, such as pattern.")
    others = {name: bundle for name, bundle in bundles.items() if name not in studies}
    jobs = [job for name, bundle in others.items() for job in plan_jobs(bundle, name, settings)]
    if not jobs and (unused := _selection_options(settings)):
        log.warning("Without a --target, a study's analyses ignore %s.", first_few(unused))
    with reporting(output, key) as found, _workers(scheduler) as workers:
        spread = [job._replace(task=replace(job.task, workers=workers)) for job in jobs]
        audit_jobs(found, spread, settings)
        found.extend(analyse_studies(studies, settings, workers))
    return found


def _selection_options(settings: Settings) -> list[str]:
    names = ("controls", "rank_by", "resplits")
    given = (name for name in names if getattr(settings, name) != getattr(Settings(), name))
    return [f"--{name.replace('_', '-')}" for name in given]


@contextmanager
def _workers(scheduler: str | None) -> Iterator[Workers]:
    """This machine's threads, or the Dask cluster at an address."""
    if scheduler is None:
        yield Threads()
        return
    try:
        from wazn.audit.parallel.cluster import connect
    except ModuleNotFoundError as error:
        raise missing_extra("A cluster", error, "cluster") from error
    with connect(scheduler) as cluster:
        yield cluster


@contextmanager
def open_bundles(paths: str | Path | Sequence[str | Path]) -> Iterator[dict[str, Bundle]]:
    """Open and verify bundles, and name each by its file."""
    with ExitStack() as stack:
        opened: dict[str, Bundle] = {}
        for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
            bundle = stack.enter_context(open_bundle(path, verify=True))
            for other in opened.values():
                if other.digest == bundle.digest:
                    raise InputError(f"{other.path} and {path} are the same bundle.")
            opened[
                path.stem if path.stem not in opened else f"{path.stem}-{bundle.digest[7:15]}"
            ] = bundle
        yield opened


def plan_jobs(bundle: Bundle, name: str, settings: Settings) -> list[Job]:
    """A job for each target and position, checked so that no error waits for the long work."""
    views = dict.fromkeys(bundle.view(position, settings.site) for position in settings.positions)
    targets = settings.target_columns or [str(bundle.stated("recipe", "target") or "pos")]
    tasks = [
        load_task(bundle, name, target, view)
        for target in dict.fromkeys(map(str.lower, targets))
        for view in views
    ]
    for task in tasks:
        task.check()
        for k in set_sizes(task, settings):
            control_count(task.layers, k, settings.controls)
    return [Job(bundle, task, settings) for task in tasks]


def audit_jobs(found: Findings, jobs: Sequence[Job], family: Settings) -> None:
    """Add the findings of these jobs, judged as one family."""
    found.settings = asdict(family)
    start = monotonic()
    for done, (bundle, task, settings) in enumerate(jobs):
        if done:
            left = len(jobs) - done
            progress.announce(f"{left} of {len(jobs)} audits", (monotonic() - start) / done * left)
        log.info("Auditing %s in %s", task.target, task.bundle)
        views = dict.fromkeys(job.task.view for job in jobs if job.task.bundle == task.bundle)
        described = {"name": task.bundle, "audited_states": ", ".join(views), **bundle.summary()}
        found.bundles += [] if described in found.bundles else [described]
        flaws = (Notice(*flaw, task.bundle, task.target) for flaw in find_flaws(bundle, task))
        found.warnings += [notice for notice in flaws if notice not in found.warnings]
        began = monotonic()
        audited = analyse(task, settings)
        if settings.resplits:
            audited.resplits = resplit(task, settings, monotonic() - began)
        view = View.parse(task.view)
        if view != (embed := View(view.position, Site.EMBED)) and embed in bundle.views:
            before = load_task(bundle, task.bundle, task.target, embed)
            audited.extend(analyse_embeddings(before, settings))
        found.extend(audited.at(view.position.value))
    found.beyond_text = judge_family(found.beyond_text, family.margin)
    found.comparisons = judge_family(found.comparisons, family.margin)
