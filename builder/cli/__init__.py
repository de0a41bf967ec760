"""The `wazn` command. Each subcommand imports what it needs, so that start-up stays quick."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import click

from wazn.builder.cli.adapt import adapt
from wazn.builder.cli.options import (
    model_options,
    reading_of,
    reading_options,
    split_options,
    study_of,
    study_options,
)
from wazn.builder.cli.pairs import pairs
from wazn.builder.cli.patch import patch
from wazn.builder.cli.roots import nonce, roots
from wazn.builder.cli.score import score, wug
from wazn.builder.cli.tokens import tokens
from wazn.lexicon.errors import LexiconError
from wazn.packages.errors import InputError, missing_extra
from wazn.packages.runtime.options import FILE, choice, key_option, output_option
from wazn.packages.runtime.terminal import Commands, printable

_POSITION = choice("word-first", "word-last", "word-mean", "final")


class _WaznCommands(Commands):
    def run(self, ctx: click.Context) -> Any:
        try:
            return super().run(ctx)
        except LexiconError as error:
            raise InputError(str(error)) from error
        except ModuleNotFoundError as error:
            extra = "lora" if ctx.invoked_subcommand == "adapt" else "build"
            raise missing_extra("This command", error, extra) from error


@click.group(cls=_WaznCommands, commands=[nonce, roots, tokens, pairs, score, wug, patch, adapt])
@click.version_option(package_name="wazn")
def wazn() -> None:
    """Make bundles of a model's hidden states for Arabic words. Check them with `audit`."""


@wazn.command()
@click.argument("recipe", metavar="WORDS...|RECIPE", nargs=-1, required=True)
@output_option("The bundle, such as pos.h5; a folder if there are several models or prompts.")
@model_options
@click.option("--data", type=FILE, multiple=True, help="Your own items, in place of the recipe's.")
@click.option("--prompt", multiple=True, help="A template such as 'Word: {surface}', or its name.")
@click.option("--position", "positions", type=_POSITION, multiple=True, help="[default: word-last]")
@click.option("--limit", type=click.IntRange(min=3), help="Use a seeded sample of N items.")
@click.option("--threads", type=click.IntRange(1, 512), help="Threads for llama.cpp.")
@click.option("--shard", metavar="I/N", help="Build only the I-th of N parts, for `wazn merge`.")
@split_options
@reading_options
@study_options
def build(recipe: tuple[str, ...], output: Path, **options: Any) -> None:
    """Capture every layer of a model for your WORDS, or for those of a RECIPE.

    WORDS is a table or a treebank. Of several files, names such as train.tsv give the splits.
    RECIPE is pos, treebank, nonce, productivity, geometry-pilot or a TOML file. --model, --data,
    --prompt and --position may be repeated. After an interruption, the same command resumes.
    """
    from wazn.builder.build import build_bundle

    build_bundle(recipe, output, reading=reading_of(options), study=study_of(options), **options)
    show_bundles(output, options["shard"])


@wazn.command()
@click.argument("shards", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@output_option("The bundle; a folder if the shards are of several models or prompts.")
def merge(shards: tuple[Path, ...], output: Path) -> None:
    """Join SHARDS, the files or folders that `wazn build --shard` wrote, into bundles."""
    from wazn.packages.bundle.merging import merge_shards

    for path in merge_shards(shards, output):
        show_bundle(path)


@wazn.command("import")
@click.option(
    "--data", type=FILE, required=True, multiple=True, help="The items, in the order of the states."
)
@click.option("--states", type=FILE, required=True, help="A .npy array [item, layer, width].")
@output_option("The bundle to write.")
@click.option("--model", help="The name of the model that gave the states.")
@click.option("--position", type=_POSITION, default="word-last", show_default=True)
@click.option("--site", type=choice("attn", "mlp"), default="mlp", show_default=True)
@click.option(
    "--embeddings/--no-embeddings",
    default=None,
    help="Whether the array's first layer is the embeddings.  [default: assume not, and say so]",
)
@split_options
@reading_options
def import_(**options: Any) -> None:
    """Make a bundle from states that were captured elsewhere."""
    from wazn.builder.importing import import_states

    reading = reading_of(options)
    show_bundle(
        import_states(reading=reading, **{k: v for k, v in options.items() if v is not None})
    )


@wazn.command()
@click.argument("data", metavar="FILE...", type=FILE, nargs=-1, required=True)
@output_option("The JSON Lines file to write.")
@split_options
@reading_options
def split(**options: Any) -> None:
    """Split the items of FILE into train, dev and test, with no group in two of them.

    Several files are pooled first.
    """
    from wazn.builder.splitting import split_file

    reading = reading_of(options)
    table = split_file(reading=reading, **{k: v for k, v in options.items() if v is not None})
    groups = Counter(split for split, _ in set(zip(table["split"], table["group"], strict=True)))
    for name in ("train", "dev", "test"):
        click.echo(f"{name:<6}{table['split'].count(name):>8,} items {groups[name]:>8,} groups")


@wazn.command()
@click.argument("model")
@output_option("The GGUF file to write.")
@click.option("--type", "weights", default="f16", show_default=True, help="f16, f32, bf16 or q8_0.")
def convert(model: str, output: Path, weights: str) -> None:
    """Write a GGUF file from MODEL, a hub name or a transformers folder."""
    from wazn.builder.models import convert_model

    click.echo(convert_model(model, output, weights.lower()))


@wazn.command()
@click.argument("bundle", type=FILE)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the whole provenance.")
def info(bundle: Path, as_json: bool) -> None:
    """Show what BUNDLE holds and where it came from."""
    show_bundle(bundle, as_json)


@wazn.command()
@click.argument("parts", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@output_option("The folder for the deposit.")
@click.option("--title", help="The deposit's title.")
@click.option("--author", "authors", multiple=True, help="'Family, Given', or an organisation.")
@click.option("--url", help="Where it will be published, such as a reserved DOI's address.")
@click.option("--float16", is_flag=True, help="Store the states in half the room.")
@key_option
def pack(parts: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Make a signed deposit, ready for Zenodo, of PARTS: bundles and report folders."""
    from wazn.packages.deposit import pack_deposit

    for file in sorted(pack_deposit(parts, output, **options).iterdir()):
        click.echo(printable(f"{file.stat().st_size:>15,}  {file}"))


def show_bundles(output: Path, shard: str | None) -> None:
    """The bundle, or those in the folder."""
    from wazn.packages.bundle.shards import Shard

    suffix = Shard.parse(shard).suffix if shard else ".h5"
    for path in sorted(output.glob(f"*{suffix}")) if output.is_dir() else [output]:
        show_bundle(path)


def show_bundle(path: Path, as_json: bool = False) -> None:
    from wazn.builder.cli.info import describe_bundle
    from wazn.packages.bundle import open_bundle

    with open_bundle(path, shards=True, brief=not as_json) as bundle:
        if as_json:
            click.echo(json.dumps(bundle.summary(), ensure_ascii=False, indent=2))
        else:
            for name, value in describe_bundle(bundle):
                click.echo(printable(f"{name:<11}{value}"))
