"""The subcommand `wazn patch`."""

from pathlib import Path
from typing import Any

import click

from wazn.builder.cli.options import lexicon_option, patterns_option, reading_of, table_options
from wazn.packages.runtime.options import FILE, Numbers, choice, output_option

_STUDY = ("nonce", "real", "roots", "patterns", "script", "language", "shots", "chat")
_OF_NONCE = (*_STUDY, "trials", "erase_at", "lexicon")
_OF_PAIRS = ("header", "columns", "keep", "licence", "credit", "direction", "test_on")


@click.command()
@click.argument("pairs", metavar="PAIRS|nonce")
@output_option("The bundle, such as agreement.h5.")
@click.option("--model", required=True, help="A GGUF file, REPO:FILE.gguf, a hub name or a folder.")
@click.option(
    "--direction",
    is_flag=True,
    default=None,
    help="Also learn the direction in which base and source differ, and swap it on other groups.",
)
@click.option(
    "--test-on", metavar="TABLE|COLUMN=VALUE", help="The pairs on which the direction is tested."
)
@click.option("--seed", type=int, help="Of the split, and of nonce roots.  [default: 17]")
@click.option(
    "--bos/--no-bos",
    default=None,
    help="Add a BOS token that the tokenizer doesn't.  [default: if a first token is patched]",
)
@click.option("--threads", type=click.IntRange(1, 512), help="Threads for llama.cpp.")
@click.option("--shard", metavar="I/N", help="Run only the I-th of N parts, for `wazn merge`.")
@table_options
@click.option("--licence", help="The file's licence, as an SPDX name such as CC-BY-SA-3.0.")
@click.option("--credit", help="Who made the file.")
@click.option("--trials", type=int, help="nonce: couples of roots to test on.  [default: 32]")
@click.option("--erase-at", type=Numbers(int), help="nonce: layers to erase at.  [default: six]")
@click.option("--nonce", type=int, help="nonce: the number of nonce roots.  [default: 400]")
@click.option("--real", type=int, help="nonce: the number of real roots.  [default: 200]")
@click.option("--roots", type=FILE, help="nonce: your own roots, in place of drawn nonce ones.")
@patterns_option
@click.option("--script", type=choice("vocalised", "unvocalised", "transliterated"), help="nonce.")
@click.option("--language", type=choice("en", "ar"), help="nonce: of the prompts.")
@click.option("--shots", type=click.IntRange(0, 1), help="nonce: examples shown.  [default: 1]")
@click.option("--chat", is_flag=True, default=None, help="nonce: ask through the chat template.")
@lexicon_option
@click.pass_context
def patch(ctx: click.Context, /, pairs: str, output: Path, **options: Any) -> None:
    """Change a model's states during its forward pass, and store what it then predicts.

    PAIRS is a table with the columns base, source, base_answer, source_answer and optionally
    group. For a masked model, both prompts hold [MASK]. `nonce` tests how a decoder puts a root
    into a pattern. `audit run` judges the bundle. After an interruption, the same command resumes.
    """
    from wazn.builder.cli import show_bundle
    from wazn.builder.patching.command import patch_nonce, patch_pairs

    other, unused = ("a table", _OF_PAIRS) if pairs == "nonce" else ("`nonce`", _OF_NONCE)
    for option in ctx.command.params:
        if option.name in unused and options.pop(option.name) not in (None, ()):
            raise click.UsageError(f"{option.opts[0]} goes with {other}, not with {pairs}.")
    if pairs == "nonce":
        study = {name: options.pop(name) for name in _STUDY}
        given = {name: value for name, value in options.items() if value is not None}
        show_bundle(patch_nonce(output, study=study, **given))
    else:
        file = FILE.convert(pairs, ctx.command.params[0], ctx)
        options["direction"] = bool(options["direction"])
        show_bundle(patch_pairs(str(file), output, reading=reading_of(options), **options))
