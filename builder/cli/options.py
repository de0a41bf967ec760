"""Options that several `wazn` subcommands share."""

from typing import TYPE_CHECKING, Any

import click

from wazn.packages.runtime.terminal import FILE, choice, together

if TYPE_CHECKING:
    from wazn.builder.data.user_data import Reading

_STUDY = ("nonce", "real", "roots", "patterns", "script", "language", "shots", "chat", "all_logits")

lexicon_option = click.option("--lexicon", help="A CAMeL database: a file, or a camel_data name.")
patterns_option = click.option("--patterns", help="Names such as fa3ala,maf3uul; all; or a table.")

split_options = together(
    click.option("--by", help="Hold out root (default), lemma, surface, pattern or root+pattern."),
    click.option("--target", help="The column whose classes the split balances.  [default: pos]"),
    click.option("--seed", type=int, help="[default: 17]"),
)
reading_options = together(
    click.option("--column", "columns", multiple=True, metavar="OURS=YOURS", help="Map a column."),
    click.option("--keep", multiple=True, metavar="COLUMN=A,B", help="Keep only such rows."),
    click.option(
        "--fill/--no-fill", default=None, help="Look missing roots, lemmas and patterns up."
    ),
    lexicon_option,
    click.option("--licence", help="The file's licence, as an SPDX name such as CC-BY-SA-3.0."),
    click.option("--credit", help="Who made the file."),
)
study_options = together(
    click.option("--nonce", type=int, help="Study: the number of nonce roots.  [default: 200]"),
    click.option("--real", type=int, help="Study: the number of real roots.  [default: 200]"),
    click.option("--roots", type=FILE, help="Study: your own roots, in place of drawn nonce ones."),
    patterns_option,
    click.option(
        "--script", type=choice("vocalised", "unvocalised", "transliterated"), help="Study."
    ),
    click.option("--language", type=choice("en", "ar"), help="Study: of the prompts."),
    click.option("--shots", type=click.IntRange(0, 1), help="Study: examples shown.  [default: 1]"),
    click.option(
        "--chat", is_flag=True, default=None, help="Study: ask through the chat template."
    ),
    click.option("--all-logits", is_flag=True, default=None, help="Study: store every logit."),
)


def reading_of(options: dict[str, Any]) -> "Reading":
    """Take the `reading_options` out of a command's options."""
    from wazn.builder.data.user_data import Reading

    keep = {
        name: [v.strip() for v in values.split(",")] for name, values in pairs(options.pop("keep"))
    }
    return Reading(
        dict(pairs(options.pop("columns"))),
        keep,
        *map(options.pop, ("fill", "lexicon", "licence", "credit")),
    )


def study_of(options: dict[str, Any]) -> dict[str, Any]:
    """Take the `study_options` out of a command's options."""
    study = {name: options.pop(name) for name in _STUDY}
    return study | {"roots": study["roots"] and str(study["roots"])}


def pairs(given: tuple[str, ...]) -> list[tuple[str, str]]:
    """The values of a repeated NAME=VALUE option."""
    if odd := [text for text in given if "=" not in text]:
        raise click.UsageError(f"{odd[0]!r} is not of the form NAME=VALUE.")
    return [(name.strip(), value.strip()) for name, _, value in (t.partition("=") for t in given)]
