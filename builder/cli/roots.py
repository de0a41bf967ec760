"""The subcommands `wazn nonce` and `wazn roots`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from wazn.builder.cli.options import lexicon_option, patterns_option
from wazn.packages.runtime.options import FILE, choice, output_option
from wazn.packages.runtime.terminal import printable


@click.command()
@click.option("-n", "count", type=click.IntRange(min=1), default=200, show_default=True)
@output_option("The TSV file to write.")
@click.option("--seed", default=17, show_default=True)
@patterns_option
@lexicon_option
def nonce(count: int, output: Path, **options: Any) -> None:
    """Draw roots that three lexicons lack, and none of whose forms is a real word."""
    from wazn.builder.study.roots import nonce_roots

    draw = nonce_roots(count, output, **{k: v for k, v in options.items() if v is not None})
    click.echo(printable(f"{len(draw.roots):,} roots are in {output}. Candidates rejected:"))
    for reason, rejected in sorted(draw.rejected.items(), key=lambda pair: -pair[1]):
        click.echo(printable(f"{rejected:>8,}  {reason}"))


@click.command()
@click.argument("given", metavar="ROOT...", nargs=-1)
@click.option("--file", type=FILE, help="A list of roots, or a table with a `root` column.")
@click.option(
    "--scheme", type=choice("arabic", "buckwalter", "scholarly", "arabtex"), help="Their spelling."
)
@click.option("--json", "as_json", is_flag=True)
@patterns_option
@lexicon_option
def roots(given: tuple[str, ...], file: Path | None, as_json: bool, **options: Any) -> None:
    """Say whether each ROOT is attested, and show the evidence."""
    from wazn.builder.study.roots import check_roots, read_roots

    listed = [*given, *(read_roots(file, options["scheme"]) if file else ())]
    if not listed:
        raise click.UsageError("Give some roots, or --file.")
    reports = check_roots(listed, **{k: v for k, v in options.items() if v is not None})
    if as_json:
        click.echo(json.dumps([asdict(report) for report in reports], ensure_ascii=False, indent=2))
        return
    for report in reports:
        status = "attested" if report.attested else "unattested in these lexicons"
        click.echo(f"{report.root}  {report.transliteration}  {status}")
        for evidence in report.evidence:
            words = "، ".join(evidence.words) or "in its list of roots"
            click.echo(printable(f"    {evidence.source} has {evidence.entry}: {words}"))
        if report.real_words and not report.attested:
            click.echo(f"    but these forms read as real words: {'، '.join(report.real_words)}")
        if not report.legal and not report.attested:
            click.echo("    but it has a weak or repeated radical, or two of one place class")
