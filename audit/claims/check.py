"""`audit claims`: which of a paper's numbers hold, and does its conclusion follow?"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from wazn.audit.auditing import auditing
from wazn.audit.bundles import Paths, open_bundles
from wazn.audit.claims.arithmetic import check_row
from wazn.audit.claims.class_tables import check_classes
from wazn.audit.claims.ledger import unchecked
from wazn.audit.claims.matching import in_our_numbering, is_model, mismatch, obstacle
from wazn.audit.claims.recompute import recompute
from wazn.audit.claims.rows import Claim, claims_by_row
from wazn.audit.claims.schema import Claims, load_claims
from wazn.audit.claims.set_up import check_other_scores, check_set_up
from wazn.audit.claims.side_by_side import compare_row
from wazn.audit.claims.study_design import check_design
from wazn.audit.fitting.jobs import fit_jobs
from wazn.audit.fitting.planning import plan_jobs
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.tasks.loading import load_task
from wazn.audit.settings import Settings
from wazn.packages.bundle import Bundle
from wazn.packages.report.findings import Check, Command
from wazn.reports.report import Report


def check_claims(
    claims: str | Path | Claims,
    bundles: Paths = (),
    output: str | Path | None = None,
    settings: Settings | None = None,
    key: str | Path | None = None,
) -> Report:
    """Check a paper's numbers against each other and, given bundles, recompute them.

    `claims` is a TOML file or a built-in name. Rows are recomputed under the paper's protocol.
    Each bundle also gets our own audit, under `settings`, at the paper's tasks, position and
    values of K.
    """
    claims = claims if isinstance(claims, Claims) else load_claims(claims)
    table = claims_by_row(claims)
    targets = tuple(dict.fromkeys(claim.protocol.target for claim in table))
    settings = replace(settings or Settings(), targets=targets)
    with open_bundles(bundles) as opened:
        audited = {name: _settings_for(b, claims, table, settings) for name, b in opened.items()}
        jobs = [job for name in opened for job in plan_jobs(opened, name, audited[name])]
        recorded = asdict(settings) | {"claims": claims.as_json()}
        with auditing(Command.CLAIMS, recorded, output, key) as (found, resources):
            found.paper = ", ".join(filter(None, [claims.authors, f"“{claims.title}”"]))
            design, found.warnings = check_design(claims, table)
            found.checks = [*check_printed(claims), *design]
            if jobs:
                found.checks += _check_recomputed(claims, table, opened, audited, resources)
                found.extend(fit_jobs(jobs, opened, resources))
    return found


def check_printed(claims: Claims) -> Iterator[Check]:
    """All the checks of the printed numbers against each other."""
    table = claims_by_row(claims)
    yield from check_set_up(claims, table)
    for claim in table:
        yield from check_row(claim)
        yield from check_other_scores(claim)
    yield from check_classes(table)


def _settings_for(
    bundle: Bundle, claims: Claims, table: Sequence[Claim], settings: Settings
) -> Settings:
    sizes = tuple(sorted({claim.k for claim in table if claim.k and claim.k <= bundle.layers}))
    captured = {view.position for view in bundle.views}
    position = claims.protocol.position if claims.protocol.position in captured else None
    # A bundle with none of the paper's tasks is refused, with its columns listed.
    targets = tuple(t for t in settings.targets if t.lower() in bundle.items) or settings.targets
    return replace(
        settings, targets=targets, k=settings.k or sizes, position=position or settings.position
    )


def _check_recomputed(
    claims: Claims,
    table: Sequence[Claim],
    bundles: Mapping[str, Bundle],
    audited: Mapping[str, Settings],
    resources: Resources,
) -> Iterator[Check]:
    given = sorted({str(b.stated("model", "name") or "no named model") for b in bundles.values()})
    by_task: dict[tuple[str, str, str | None], list[Claim]] = defaultdict(list)
    for claim in table:
        model, figure = claims.described(claim.row.model), claim.row.accuracy
        names = [name for name, bundle in bundles.items() if is_model(bundle, model)]
        if not names:
            reason = f"No bundle is of {model.name}; they are of {', '.join(given)}."
            yield unchecked(f"{claim.id}/recomputed", figure, reason)
        for name in names:
            if cause := obstacle(claim, table) or mismatch(bundles[name], claims.data, claim):
                reason = f"The bundle {name} can't check this row: {cause}."
                yield unchecked(f"{claim.id}@{name}", figure, reason)
            else:
                position = claim.protocol.position or audited[name].positions[0]
                by_task[name, claim.protocol.target, position].append(claim)
    for (name, target, position), rows in by_task.items():
        settings = audited[name]
        view = bundles[name].view(position, settings.site)
        task = load_task(bundles[name], name, target.lower(), view, settings.tasks)
        readings = {claim: list(in_our_numbering(claim, task.layers)) for claim in rows}
        renumbered = [reading for claim in rows for reading in readings[claim]]
        with resources.progress(f"Recomputing the paper's rows on {target} from {name}"):
            values = recompute(claims.protocol, renumbered, task, settings.seed, resources.quiet())
        for claim in rows:
            yield from compare_row(claim, [values[reading] for reading in readings[claim]], name)
