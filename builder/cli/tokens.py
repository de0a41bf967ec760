"""The subcommand `wazn tokens`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from wazn.builder.cli.options import lexicon_option, reading_of, table_options
from wazn.packages.runtime.options import FILE, not_missing_option
from wazn.packages.runtime.terminal import printable

_SHARES = {
    "Boundary precision": "boundary_precision",
    "Recall": "boundary_recall",
    "F1": "boundary_f1",
    "Morpheme F1": "morpheme_f1",
    "Coverage": "coverage",
}


@click.command()
@click.option(
    "--model", multiple=True, required=True, help="A GGUF, REPO:FILE.gguf, a hub name or a folder."
)
@click.option("--data", type=FILE, multiple=True, help="Your own words.  [default: the lexicon's]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with shares from 0 to 1.")
@table_options
@not_missing_option
@lexicon_option
def tokens(model: tuple[str, ...], data: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Measure how each model's tokenizer cuts Arabic words, without loading its weights.

    Tokens are compared with the morphemes in the file's `segments` column, such as و+كتاب+ها, or
    else with CAMeL's. --model and --data may be repeated.
    """
    from wazn.builder.tokens import measure_tokenizers

    found = measure_tokenizers(model, data, reading=reading_of(options))
    if as_json:
        click.echo(json.dumps(list(map(asdict, found)), ensure_ascii=False, indent=2))
        return
    first = found[0]
    shares = _SHARES if first.segmented_words else {}
    rows = [["Model", "Tokens", "Fertility", *shares]]
    for result in found:
        counts = [printable(result.model), f"{result.tokens:,}", f"{result.fertility:.2f}"]
        rows.append(counts + [f"{getattr(result, key):.1%}" for key in shares.values()])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        click.echo(
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=True)])
        )
    known = (
        f"The percentages compare tokens with morphemes in the {first.segmented_words:,} words"
        if shares
        else "Tokens can't be compared with morphemes, since there is no word"
    )
    click.echo(f"\nFertility is the mean number of tokens in {first.words:,} words.")
    click.echo(printable(f"{known} whose morphemes are known from {first.gold}."))
