"""Options that several `wazn` subcommands share."""

from typing import TYPE_CHECKING, Any

import click

from wazn.packages.runtime.options import (
    FILE,
    Numbers,
    choice,
    column_option,
    keep_option,
    not_missing_option,
    pairs,
    together,
    values_by_name,
)

if TYPE_CHECKING:
    from wazn.builder.data.user_data import Reading

_STUDY = ("nonce", "real", "roots", "patterns", "script", "language", "shots", "chat", "all_logits")

lexicon_option = click.option("--lexicon", help="A CAMeL database: a file, or a camel_data name.")
patterns_option = click.option("--patterns", help="Names such as fa3ala,maf3uul; all; or a table.")

model_options = together(
    click.option(
        "--model", multiple=True, help="A GGUF file, REPO:FILE.gguf, a hub name or a folder."
    ),
    click.option("--untrained", is_flag=True, help="Give it seeded random weights, as a control."),
    click.option("--weights-seed", type=int, help="The seed of those weights.  [default: --seed]"),
    click.option(
        "--precision",
        type=choice("f16", "bf16", "q8_0"),
        help="Round its weights to this type.  [default: as they are; f16 if wazn converts them]",
    ),
    click.option("--gpu", is_flag=True, help="Run it on the GPU, after a check against the CPU."),
    click.option(
        "--bos/--no-bos",
        default=None,
        help="Add a BOS token that the tokenizer doesn't.  [default: if a word would come first]",
    ),
)
split_options = together(
    click.option("--by", help="Hold out root (default), lemma, surface, pattern or root+pattern."),
    click.option("--target", help="The column whose classes the split balances.  [default: pos]"),
    click.option(
        "--shares",
        type=Numbers(float),
        help="Of train, dev and test.  [default: 70,15,15, or the recipe's]",
    ),
    click.option(
        "--share-sentences", is_flag=True, help="Let a sentence's words go to different splits."
    ),
    click.option("--seed", type=int, help="[default: 17]"),
)
table_options = together(
    click.option("--header", metavar="NAME,NAME,...", help="The columns of a file with no header."),
    column_option,
    keep_option,
)
reading_options = together(
    table_options,
    not_missing_option,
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


def reading_of(options: dict[str, Any]) -> Reading:
    """Take the `reading_options`, or those of them that it has, out of a command's options."""
    from wazn.builder.data.user_data import Reading

    return Reading(
        dict(pairs(options.pop("columns"))),
        values_by_name(options.pop("keep")),
        header=options.pop("header") or (),
        not_missing=options.pop("not_missing", None) or (),
        **{name: options.pop(name, None) for name in ("fill", "lexicon", "licence", "credit")},
    )


def study_of(options: dict[str, Any]) -> dict[str, Any]:
    """Take the `study_options` out of a command's options."""
    return {name: options.pop(name) for name in _STUDY}
