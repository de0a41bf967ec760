"""`audit claims`: which of a paper's numbers hold, and does its conclusion follow?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from wazn.audit.claims.arithmetic import check_row
from wazn.audit.claims.class_tables import check_classes
from wazn.audit.claims.ledger import unchecked
from wazn.audit.claims.matching import is_model, mismatch
from wazn.audit.claims.recompute import recompute
from wazn.audit.claims.schema import Claims, load_claims
from wazn.audit.claims.side_by_side import compare_row
from wazn.audit.claims.study_design import check_design, check_set_up
from wazn.audit.run import Job, audit_jobs, open_bundles, plan_jobs
from wazn.audit.settings import Settings
from wazn.packages import progress
from wazn.packages.bundle import Bundle
from wazn.reports.findings import Check, Findings
from wazn.reports.folder import reporting


def check_claims(
    claims: str | Path | Claims,
    bundles: str | Path | Sequence[str | Path] = (),
    output: str | Path | None = None,
    settings: Settings | None = None,
    key: str | Path | None = None,
) -> Findings:
    """Check a paper's numbers against each other and, given bundles, recompute them.

    `claims` is a TOML file or a built-in name. Each bundle also gets our own audit, under
    `settings`, at the paper's target, position and values of K.
    """
    claims = claims if isinstance(claims, Claims) else load_claims(claims)
    settings = replace(settings or Settings(), targets=(claims.protocol.target,))
    with open_bundles([bundles] if isinstance(bundles, str | Path) else bundles) as opened:
        jobs = [
            job
            for name, bundle in opened.items()
            for job in plan_jobs(bundle, name, _settings_for(bundle, claims, settings))
        ]
        with reporting(output, key) as found:
            found.paper = ", ".join(filter(None, [claims.authors, f"“{claims.title}”"]))
            found.checks = list(check_printed(claims))
            design, found.warnings = check_design(claims)
            found.checks += design
            if jobs:
                found.checks += _check_recomputed(claims, jobs)
                audit_jobs(found, jobs, settings)
            found.settings["claims"] = claims.as_json()
    return found


def check_printed(claims: Claims) -> Iterator[Check]:
    """All the checks of the printed numbers against each other."""
    yield from check_set_up(claims)
    counts = {row.id: check_row(claims, row) for row in claims.row}
    for own in counts.values():
        yield from own.checks
    yield from check_classes(claims, counts)


def _settings_for(bundle: Bundle, claims: Claims, settings: Settings) -> Settings:
    sizes = tuple(sorted({row.k for row in claims.row if row.k <= bundle.layers}))
    captured = {view.split("/")[0] for view in bundle.views}
    position = claims.protocol.position if claims.protocol.position in captured else None
    return replace(settings, k=settings.k or sizes, position=position or settings.position)


def _check_recomputed(claims: Claims, jobs: Sequence[Job]) -> Iterator[Check]:
    given = sorted({str(job.bundle.stated("model", "name") or "no named model") for job in jobs})
    for model in dict.fromkeys(claims.described(row.model) for row in claims.row):
        rows = [row for row in claims.row if claims.described(row.model) == model]
        own = [job for job in jobs if is_model(job.bundle, model)]
        if not own:
            reason = f"No bundle is of {model.name}; they are of {', '.join(given)}."
            yield from (unchecked(f"{row.id}/recomputed", row.accuracy, reason) for row in rows)
        for bundle, task, settings in own:
            if cause := mismatch(bundle, claims):
                reason = f"The bundle {task.bundle} can't check this row: {cause}."
                yield from (unchecked(f"{r.id}@{task.bundle}", r.accuracy, reason) for r in rows)
                continue
            with progress.task(f"Recomputing the rows of {model.name} from {task.bundle}"):
                values = recompute(claims, rows, task, settings.seed)
            for row in rows:
                yield from compare_row(claims, row, values[row.id], task.bundle)
