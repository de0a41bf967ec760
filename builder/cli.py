"""The `wazn` command. Each subcommand imports what it needs, so that start-up stays quick."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import click

from wazn.lexicon.errors import LexiconError
from wazn.packages.errors import InputError
from wazn.packages.terminal import Commands, Numbers, output_option, printable

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_POSITION = click.Choice(["word-last", "word-mean", "final"], case_sensitive=False)
_BUILD_MODULES = ("llama_cpp", "gguf", "huggingface_hub", "safetensors", "tokenizers", "ml_dtypes")

_target = click.option(
    "--target", default="pos", show_default=True, help="The column whose classes a split balances."
)
_seed = click.option("--seed", default=17, show_default=True, help="Seed of the split.")


class _WaznCommands(Commands):
    def run(self, ctx: click.Context) -> Any:
        try:
            return super().run(ctx)
        except LexiconError as error:
            raise InputError(str(error)) from error
        except ModuleNotFoundError as error:
            if error.name not in (*_BUILD_MODULES, "camel_tools"):
                raise
            raise InputError(
                f"This command needs {error.name}, which comes with the [build] extra. "
                "In wazn's folder, run: pip install '.[build]'"
            ) from error


@click.group(cls=_WaznCommands)
@click.version_option(package_name="wazn")
def wazn() -> None:
    """Make bundles of a model's hidden states for Arabic words. Check them with `audit`."""


@wazn.command()
@click.argument("recipe")
@output_option("The bundle to write, such as pos.h5.")
@click.option("--model", help="A GGUF file, REPO:FILE.gguf, or a hub name or folder to convert.")
@click.option("--data", type=_FILE, help="Your own items, in place of the recipe's.")
@click.option("--prompt", help="A template such as 'Word: {surface}', or a condition's name.")
@click.option("--position", "positions", type=_POSITION, multiple=True, help="May be repeated.")
@click.option("--target", help="The column whose classes the split balances.")
@click.option("--limit", type=click.IntRange(min=3), help="Use a seeded sample of N items.")
@click.option("--seed", type=int, help="Seed of the words and the split.")
@click.option("--lexicon", help="A CAMeL database: a file, or a name known to camel_data.")
@click.option("--threads", type=click.IntRange(1, 512), help="Threads for llama.cpp.")
def build(recipe: str, output: Path, **options: Any) -> None:
    """Capture every layer of a model for the items of RECIPE, a built-in name or a TOML file."""
    from wazn.builder.build import build_bundle

    _show(build_bundle(recipe, output, **options))


@wazn.command("import")
@click.option("--data", type=_FILE, required=True, help="The items, in the order of the states.")
@click.option("--states", type=_FILE, required=True, help="A .npy array [item, layer, width].")
@output_option("The bundle to write.")
@click.option("--model", help="The name of the model that gave the states.")
@click.option("--position", type=_POSITION, default="word-last", show_default=True)
@click.option("--site", type=click.Choice(["attn", "mlp"]), default="mlp", show_default=True)
@_target
@_seed
def import_(**options: Any) -> None:
    """Make a bundle from states that were captured elsewhere."""
    from wazn.builder.importing import import_states

    _show(import_states(**options))


@wazn.command()
@click.argument("data", metavar="FILE", type=_FILE)
@output_option("The JSON Lines file to write.")
@click.option("--by", default="root", show_default=True, help="Hold out root, lemma or surface.")
@click.option(
    "--shares",
    type=Numbers(float),
    default="70,15,15",
    show_default=True,
    help="Of train, dev and test.",
)
@_target
@_seed
def split(**options: Any) -> None:
    """Split the items of FILE into train, dev and test, with no group in two of them."""
    from wazn.builder.splitting import split_file

    table = split_file(**options)
    groups = Counter(split for split, _ in set(zip(table["split"], table["group"], strict=True)))
    for name in ("train", "dev", "test"):
        click.echo(f"{name:<6}{table['split'].count(name):>8,} items {groups[name]:>8,} groups")


@wazn.command()
@click.argument("model")
@output_option("The GGUF file to write.")
@click.option("--type", "weights", default="f16", show_default=True, help="f16, f32, bf16 or q8_0.")
def convert(model: str, output: Path, weights: str) -> None:
    """Write a GGUF file from MODEL, a hub name or a folder with safetensors."""
    from wazn.builder.models import convert_model

    click.echo(convert_model(model, output, weights.lower()))


@wazn.command()
@click.argument("bundle", type=_FILE)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the whole provenance.")
def info(bundle: Path, as_json: bool) -> None:
    """Show what BUNDLE holds and where it came from."""
    _show(bundle, as_json)


def _show(path: Path, as_json: bool = False) -> None:
    from wazn.builder.info import describe_bundle
    from wazn.packages.bundle import open_bundle

    with open_bundle(path) as bundle:
        if as_json:
            click.echo(json.dumps(bundle.summary(), ensure_ascii=False, indent=2))
        else:
            for name, value in describe_bundle(bundle):
                click.echo(printable(f"{name:<11}{value}"))
