"""The subcommand `wazn pairs`."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from wazn.builder.cli.options import lexicon_option
from wazn.packages.runtime.options import FILE, output_option


@click.command()
@click.argument("treebanks", metavar="TREEBANK...", type=FILE, nargs=-1, required=True)
@output_option("The table to write: a .tsv, .csv or .jsonl file.")
@click.option(
    "--balance/--no-balance",
    default=True,
    help="Keep as many pairs in each direction as in its opposite.  [default: balance]",
)
@click.option("--seed", type=int, default=17, show_default=True, help="Of the pairs that are kept.")
@click.option("--masked", is_flag=True, help="For `wazn patch`: change the noun, mask the word.")
@lexicon_option
def pairs(treebanks: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Make minimal pairs of Arabic agreement from CoNLL-U treebanks, for `wazn score`.

    In each pair an adjective, a demonstrative or a verb is given the wrong gender, number or
    definiteness.
    """
    from wazn.builder.pairs.command import make_pairs

    table = make_pairs(treebanks, output, **options)
    for condition, count in sorted(Counter(table["condition"]).items()):
        click.echo(f"{condition:<24}{count:>7,}")
    click.echo(f"{'all':<24}{len(table):>7,} pairs in {len(set(table['group'])):,} groups")
