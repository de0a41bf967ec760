"""The subcommands of `wazn adapt`."""

from pathlib import Path
from typing import Any

import click

from wazn.packages.runtime.options import FILE, Numbers, key_option, output_option, pairs
from wazn.packages.runtime.terminal import printable


@click.group()
def adapt() -> None:
    """Freeze and run a LoRA pilot: the selected layers against random sets of layers."""


@adapt.command()
@click.argument("source")
@output_option("The folder for the plan.")
@click.option("--model", help="A hub name or a folder, in place of the source's model.")
@click.option("--data", type=FILE, help="The bundle or table, whose items then go into the plan.")
@click.option("--layers", type=Numbers(int), default=None, help="In place of the source's layers.")
@click.option("--k", default=4, show_default=True, help="Which of a report's layer sets to take.")
@click.option("--bundle", help="Which of a report's bundles to take, by name.")
@click.option("--target", help="Which of a report's targets to take, or a draft's new one.")
@click.option("--position", help="Likewise, of its positions.")
@click.option("--controls", type=int, help="The number of control sets.  [default: 5]")
@click.option("--seeds", type=Numbers(int), help="Training seeds.  [default: 17]")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Set any other key.")
@key_option
def plan(source: str, output: Path, assignments: tuple[str, ...], **options: Any) -> None:
    """Write a signed plan from SOURCE: a report, `geometry-pilot` or a TOML draft."""
    from wazn.builder.adapt.planning import plan_pilot

    changes = {name: options.pop(name) for name in ("controls", "seeds")}
    changes |= {name.lower(): _value(text) for name, text in pairs(assignments)}
    frozen = plan_pilot(source, output, changes=changes, **options)
    click.echo(printable(f"Plan {frozen.digest}, for {frozen.protocol.model}, is in {output}."))
    for manifest in frozen.manifests:
        count, layers = manifest.expected_adapter_parameters, list(manifest.layers)
        click.echo(f"  {manifest.condition:<12}{count:>10,} parameters: layers {layers}")


@adapt.command()
@click.argument("plan_folder", metavar="DIR", type=click.Path(exists=True, file_okay=False))
@output_option("The folder for the results.")
@click.option("--data", type=FILE, help="The planned bundle or table, if the plan holds no items.")
@click.option("--model", help="Where the planned model is, if it is a local folder.")
@click.option("--device", help="Such as cpu or cuda:1.  [default: a GPU if there is one]")
@key_option
def run(**options: Any) -> None:
    """Train every condition of the plan in DIR. After an interruption, the same command resumes."""
    from wazn.builder.adapt.running import run_pilot

    results = run_pilot(**options)
    click.echo(printable(f"The results are in {results}. Judge them with `audit adapt`."))


def _value(text: str) -> Any:
    """A TOML value such as 1e-4 or [1, 2]; anything else is text."""
    import tomllib

    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
