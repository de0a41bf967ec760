"""`audit run`: from bundles to a signed report."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

from wazn.audit.auditing import auditing
from wazn.audit.bundles import Paths, as_paths, is_study, open_bundles
from wazn.audit.fitting.interventions import read_edited_states
from wazn.audit.fitting.jobs import fit_jobs
from wazn.audit.fitting.planning import plan_jobs
from wazn.audit.fitting.scores import gather_scores
from wazn.audit.fitting.study.measuring import measure_studies
from wazn.audit.questions.patching.analysis import analyse_patching
from wazn.audit.settings import Settings
from wazn.packages.bundle import Bundle
from wazn.packages.bundle.pair_scores import is_scored
from wazn.packages.errors import InputError, first_few
from wazn.packages.patching.scores import is_patching
from wazn.packages.report.findings import Command
from wazn.reports.report import Report

log = logging.getLogger(__name__)


def run_audit(
    bundles: Paths,
    output: str | Path | None = None,
    settings: Settings | None = None,
    key: str | Path | None = None,
    scheduler: str | None = None,
) -> Report:
    """Probe every layer, and test what the best ones add to the text and to other layers.

    Each of those two questions has one family for Holm's correction, of all bundles, targets,
    positions and values of K. Bundles and positions with the same test items are also contrasted.
    With `output`, the report is written there and signed with `key`, by default the user's personal
    key. A bundle of the root-and-pattern study gets that study's analyses, unless targets or a
    transfer are given, and one of `wazn patch` has its interventions judged. `scheduler` is the
    address of a Dask cluster, which then fits the probes, to the same result.
    """
    settings, paths = settings or Settings(), as_paths(bundles)
    other = _bundle_to_test_on(settings.test_on, paths)
    with open_bundles(
        [*(path for path in paths if path != other), *filter(None, [other])]
    ) as opened:
        if other:  # a report names the bundle, and holds no local path
            settings = replace(settings, test_on=list(opened)[-1])
        studies = _studies(opened, settings)
        patched = {name: bundle for name, bundle in opened.items() if is_patching(bundle)}
        scored = {name: bundle for name, bundle in opened.items() if is_scored(bundle)}
        unprobed = {*studies, *patched, *scored, settings.test_on}
        probed = [name for name in opened if name not in unprobed]
        if not (probed or studies or patched or scored):
            raise InputError("Give a bundle to audit, besides any that --test-on names.")
        jobs = [job for name in probed for job in plan_jobs(opened, name, settings)]
        for_probes = ("folds", "merge") if scored else ("folds", "keep", "merge", "by")
        if not jobs and (idle := _given(settings, *for_probes)):
            raise InputError(
                f"{idle[0]} applies only to probes on a label, and these bundles get none. For a "
                "study's bundle, add a --target, such as pattern."
            )
        if studies and not jobs and (unused := _given(settings, "controls", "rank_by")):
            log.warning("Without a --target, a study's analyses ignore %s.", first_few(unused))
        plain = Settings(**settings.without_probes)
        if scored:
            plain = replace(plain, keep=settings.keep, by=settings.by)
        if (patched or scored) and settings != plain:
            log.info("No option for probes applies to a bundle of `wazn score` or `wazn patch`.")
        with auditing(Command.RUN, asdict(settings), output, key, scheduler) as (found, resources):
            found.extend(fit_jobs(jobs, opened, resources))
            position, site = settings.positions[0], settings.site
            found.extend(measure_studies(studies, position, site, settings.probing, resources))
            found.extend(gather_scores(scored, settings.tasks.keep, settings.breakdown))
            readings = {name: read_edited_states(bundle) for name, bundle in patched.items()}
            found.extend(analyse_patching(patched, readings, settings.inference))
    return found


def _bundle_to_test_on(test_on: str | None, paths: list[Path]) -> Path | None:
    """It is a file or the name of one of the `paths`, unless it is `COLUMN=VALUE`."""
    if test_on is None:
        return None
    named = next((path for path in paths if path.stem == test_on), Path(test_on))
    return named if named.is_file() or "=" not in test_on else None


def _studies(bundles: Mapping[str, Bundle], settings: Settings) -> dict[str, Bundle]:
    """Those that get the study's own analyses."""
    if settings.targets or settings.train_on or settings.test_on:
        return {}
    studies = {name: bundle for name, bundle in bundles.items() if is_study(bundle)}
    if studies and (settings.k or settings.positions[1:]):
        option = "--k" if settings.k else "a second --position"
        raise InputError(f"For a study's bundle, {option} needs a --target, such as pattern.")
    return studies


def _given(settings: Settings, *names: str) -> list[str]:
    """The options, of those named, that are not at their defaults."""
    given = (name for name in names if getattr(settings, name) != getattr(Settings(), name))
    return [f"--{name.replace('_', '-')}" for name in given]
