"""The `audit` command. Each subcommand imports what it needs, so that start-up stays quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wazn.packages.runtime.options import (
    FILE,
    CountOrWord,
    Numbers,
    choice,
    column_option,
    keep_option,
    key_option,
    not_missing_option,
    output_option,
    pairs,
    together,
    values_by_name,
)
from wazn.packages.runtime.terminal import Commands, printable

if TYPE_CHECKING:
    from wazn.audit.settings import Settings
    from wazn.packages.report.findings import Findings

_report_options = together(
    output_option("The folder for the report."),
    key_option,
    click.option("--margin", type=float, help="The smallest gain that matters.  [default: 0.02]"),
    click.option("--draws", type=int, help="Permutation and bootstrap draws.  [default: 9999]"),
    click.option("--seed", type=int, help="Seed of controls and resampling.  [default: 17]"),
    click.option(
        "--name", "names", multiple=True, metavar="OLD=NEW", help="Show a model or label as NEW."
    ),
)
_SITE = choice("embed", "attn", "mlp")
_target_option = click.option(
    "--target", "targets", multiple=True, help="Label columns.  [default: the recipe's]"
)
_metric_option = click.option(
    "--metric", type=choice("macro-f1", "accuracy"), help="[default: macro-f1]"
)
_penalty_options = together(
    click.option("--probe", type=choice("logistic", "ridge"), help="[default: logistic]"),
    click.option("--c", type=float, help="Logistic regression's C.  [default: chosen on dev]"),
    click.option("--alpha", type=float, help="Ridge's penalty.  [default: chosen on dev]"),
)
_item_options = together(
    click.option(
        "--folds",
        type=int,
        help="Test every item once, in so many folds. 1 is the bundle's own split.  "
        "[default: 7 for up to 3,000 items that wazn split, else 1]",
    ),
    keep_option,
    click.option("--merge", multiple=True, metavar="NEW=A,B", help="Join these classes into one."),
    not_missing_option,
)
_probe_options = together(
    _penalty_options,
    click.option(
        "--controls",
        type=CountOrWord(),
        metavar="N|all",
        help="Control sets for each K.  [default: as needed]",
    ),
    click.option("--rank-by", type=choice("dev", "separation", "cka"), help="[default: dev]"),
    click.option("--position", multiple=True, help="Positions to probe.  [default: word-last]"),
    click.option("--site", type=_SITE, help="[default: mlp]"),
)


@click.group(cls=Commands)
@click.version_option(package_name="wazn")
def audit() -> None:
    """Test claims about a model's layers, and sign the findings.

    Exit status: 0 done, whatever the verdict; 1 a check failed; 2 bad input; 3 intact, but the
    signer is not trusted; 130 interrupted.
    """


@audit.command()
@click.argument("bundles", nargs=-1, required=True, type=FILE)
@_report_options
@_target_option
@click.option("--k", type=Numbers(int), help="How many layers to select.  [default: 1,2,4]")
@_item_options
@click.option("--by", multiple=True, metavar="COLUMN", help="Break the scores down by a column.")
@_probe_options
@click.option(
    "--thorough", is_flag=True, help="Also fit rivals, control tasks and the online code."
)
@click.option("--train-on", metavar="COLUMN=VALUE", help="Fit the probes on these items only.")
@click.option(
    "--test-on", metavar="COLUMN=VALUE|BUNDLE", help="Test them on these, with new roots."
)
@click.option("--scheduler", metavar="ADDRESS", help="Fit the probes on this Dask cluster.")
def run(
    bundles: tuple[Path, ...], output: Path, key: Path | None, scheduler: str | None, **options: Any
) -> None:
    """Probe BUNDLES: what do the layers add to the text, and are the best ones special?"""
    from wazn.audit.run import run_audit

    _conclude(run_audit(bundles, output, _settings(options), key, scheduler), output)


@audit.command()
@click.argument("bundles", nargs=-1, required=True, type=FILE)
@_report_options
@click.option(
    "--layers", multiple=True, metavar="N,N,...|best", help="Repeat for each.  [default: best]"
)
@click.option("--position", multiple=True, help="Repeat for each.  [default: word-last]")
@click.option("--site", "sites", multiple=True, type=_SITE, help="Repeat for each.  [default: mlp]")
@_target_option
@click.option("--k", type=Numbers(int), help="How many layers `best` chooses on dev.  [default: 1]")
@_item_options
@_metric_option
@_penalty_options
def contrast(bundles: tuple[Path, ...], output: Path, key: Path | None, **options: Any) -> None:
    """Is one layer, position, site or model of BUNDLES better than another?"""
    from wazn.audit.contrast.command import contrast_conditions

    asked = {name: value for name in ("layers", "sites", "metric") if (value := options.pop(name))}
    _conclude(contrast_conditions(bundles, output, _settings(options), key, **asked), output)


@audit.command()
@click.argument("claims")
@click.option("--bundle", "bundles", type=FILE, multiple=True, help="Recompute rows from this.")
@_report_options
@_probe_options
def claims(
    claims: str, bundles: tuple[Path, ...], output: Path, key: Path | None, **options: Any
) -> None:
    """Re-check the published numbers in CLAIMS, a TOML file or `geometry-pilot`."""
    from wazn.audit.claims.check import check_claims

    _conclude(check_claims(claims, bundles, output, _settings(options), key), output)


@audit.command()
@click.argument("predictions", nargs=-1, required=True, type=FILE)
@_report_options
@click.option("--selected", help="The system to test.  [default: selected, or the first file's]")
@click.option("--control", "controls", multiple=True, help="A control.  [default: all the others]")
@click.option("--label", help="The column of true labels.  [default: label]")
@click.option("--group", help="The column of clusters.  [default: group, or root]")
@click.option("--fixed-controls", is_flag=True, help="The controls are not a random sample.")
@_metric_option
@click.option("--correctness", is_flag=True, help="Each system's column says right or wrong.")
@column_option
@keep_option
@not_missing_option
def compare(predictions: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Test PREDICTIONS from any other tool: one table, or a file for each system."""
    from wazn.audit.compare import compare_predictions

    settings = _settings({name: options.pop(name) for name in ("margin", "draws", "seed", "names")})
    options |= {"columns": dict(pairs(options["columns"])), "keep": values_by_name(options["keep"])}
    _conclude(compare_predictions(predictions, output, settings=settings, **options), output)


@audit.command()
@click.argument("results", type=click.Path(exists=True, file_okay=False, path_type=Path))
@_report_options
@click.option("--plan", type=click.Path(exists=True), help="The plan as it was published before.")
def adapt(results: Path, output: Path, plan: str | None, key: Path | None, **options: Any) -> None:
    """Judge RESULTS, the output of `wazn adapt run`."""
    from wazn.audit.adapt import judge_pilot

    _conclude(judge_pilot(results, output, plan=plan, settings=_settings(options), key=key), output)


@audit.command()
@click.argument("path", metavar="DIR", type=click.Path(exists=True, path_type=Path))
@click.option("--bundle", "bundles", type=FILE, multiple=True, help="A bundle to refit from.")
def reproduce(path: Path, bundles: tuple[Path, ...]) -> None:
    """Recompute the statistics of DIR, a report or a deposit, and refit its probes."""
    from wazn.audit.reproduce import reproduce_reports

    results = reproduce_reports(path, bundles)
    for result in results:
        click.echo(printable(result.describe()))
    raise SystemExit(0 if all(result.succeeded for result in results) else 1)


@audit.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--signers", type=FILE, help="The keys to trust.  [default: your personal key]")
def verify(path: Path, signers: Path | None) -> None:
    """Check that PATH, a report, bundle or deposit, is intact, and who signed it."""
    from wazn.packages import sealing

    result = sealing.verify(path, signers)
    status, message = {
        "trusted": (0, f"Trusted: intact, and signed by {result.signer} ({result.fingerprint})."),
        "intact": (
            0,
            f"Intact: its values have the digest {result.digest}. Bundles aren't signed.",
        ),
        "altered": (1, f"Altered. {result.problem}"),
        "unknown-signer": (
            3,
            f"Intact, but its signer is unknown: {result.fingerprint}. Anyone can sign a report. "
            "Get the author's public key from the author, and pass it with --signers.",
        ),
    }[result.status]
    click.echo(printable(message))
    for kind in ("changed", "missing", "added"):
        for name in getattr(result, kind):
            click.echo(f"  {kind}: {name!r}")
    raise SystemExit(status)


def _settings(options: dict[str, Any]) -> Settings:
    from wazn.audit.settings import Settings

    targets = (name.strip() for given in options.get("targets", ()) for name in given.split(","))
    options["targets"] = tuple(filter(None, targets))
    if "merge" in options:
        options["keep"] = values_by_name(options["keep"])
        options["merge"] = dict(pairs(options["merge"]))
    options["names"] = dict(pairs(options["names"]))
    options["by"] = ",".join(options.get("by", ()))
    return Settings(**{name: value for name, value in options.items() if value is not None})


def _conclude(found: Findings, output: Path) -> None:
    from wazn.reports.render.terminal import print_summary

    print_summary(found)
    click.echo(printable(f"\nSigned report: {output / 'report.html'}"))
    if any(check.status == "fails" for check in found.checks):
        raise SystemExit(1)
