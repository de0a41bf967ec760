"""The subcommands `wazn score` and `wazn wug`."""

from pathlib import Path
from typing import Any

import click

from wazn.builder.cli.options import lexicon_option, reading_of, table_options
from wazn.packages.runtime.options import FILE, choice, not_missing_option, output_option

_OF_WUG = ("nonce", "real", "seed", "lexicon")
_OF_PAIRS = ("whole_sentences", "header", "columns", "keep", "not_missing", "licence", "credit")


@click.command()
@click.argument("pairs", metavar="PAIRS...|wug", nargs=-1, required=True)
@output_option("The bundle, such as agreement.h5; a folder if there are several models.")
@click.option(
    "--model",
    required=True,
    multiple=True,
    help="A hub name or a folder; for a decoder, also a GGUF file or REPO:FILE.gguf.",
)
@click.option(
    "--pll",
    type=choice("word", "original"),
    default="word",
    show_default=True,
    help="Masked models: hide the rest of a token's word too, or only the token.",
)
@click.option(
    "--whole-sentences",
    is_flag=True,
    default=None,
    help="Masked models: score every word, whatever word_index says.",
)
@click.option(
    "--bos/--no-bos",
    default=True,
    show_default=True,
    help="Decoders: add a start token if the tokenizer doesn't, so that the first word is scored.",
)
@click.option("--untrained", is_flag=True, help="Give it seeded random weights, as a control.")
@click.option("--weights-seed", type=int, help="The seed of those weights.  [default: 17]")
@click.option("--threads", type=click.IntRange(1, 512), help="Threads for llama.cpp.")
@click.option("--shard", metavar="I/N", help="Run only the I-th of N parts, for `wazn merge`.")
@table_options
@not_missing_option
@click.option("--licence", help="The file's licence, as an SPDX name such as CC-BY-SA-3.0.")
@click.option("--credit", help="Who made the file.")
@click.option("--nonce", type=int, help="wug: the number of nonce roots.  [default: 40]")
@click.option("--real", type=int, help="wug: the most real nouns for a pattern.  [default: 16]")
@click.option("--seed", type=int, help="wug: of the roots and their scrambles.  [default: 17]")
@lexicon_option
@click.pass_context
def score(ctx: click.Context, /, pairs: tuple[str, ...], output: Path, **options: Any) -> None:
    """Store how likely a model finds each of two sentences, for `audit run` to judge.

    PAIRS are tables with the columns good, bad and optionally word_index, condition and group, or
    BLiMP's files. `wug` asks whether agreement follows the pattern of an invented word. After an
    interruption, the same command resumes.
    """
    from wazn.builder.cli import show_bundles
    from wazn.builder.scoring.command import score_pairs, score_wug

    is_wug = pairs == ("wug",)
    other, unused = ("a table", _OF_PAIRS) if is_wug else ("`wug`", _OF_WUG)
    for option in ctx.command.params:
        if option.name in unused and options.pop(option.name) not in (None, ()):
            raise click.UsageError(f"{option.opts[0]} goes with {other}, not with {pairs[0]}.")
    if is_wug:
        score_wug(output, **{name: value for name, value in options.items() if value is not None})
    else:
        files = [str(FILE.convert(name, ctx.command.params[0], ctx)) for name in pairs]
        options["whole_sentences"] = bool(options["whole_sentences"])
        score_pairs(files, output, reading=reading_of(options), **options)
    show_bundles(output, options["shard"])


@click.command()
@click.argument("lexicality", metavar="real|nonce", type=choice("real", "nonce"))
@output_option("The table to write: .tsv, .csv or .jsonl.")
@click.option(
    "-n",
    "--count",
    default=40,
    show_default=True,
    help="Nonce roots, or the most real nouns for a pattern.",
)
@click.option("--seed", default=17, show_default=True, help="Of the roots.")
@lexicon_option
def wug(lexicality: str, output: Path, **options: Any) -> None:
    """Write the singulars and plurals of `wazn score wug` as masked prompts, for `wazn patch`."""
    from wazn.builder.scoring.wug import wug_prompts

    table = wug_prompts(lexicality, output, **options)
    click.echo(f"{len(table):,} pairs in {len(set(table['group'])):,} groups: {output}")
