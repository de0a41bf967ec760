"""`wazn build`: from a recipe to a bundle."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from wazn.builder.capture.model import Model, open_model
from wazn.builder.capture.native import llama
from wazn.builder.capture.states import capture, plan_batches
from wazn.builder.capture.trial import try_model
from wazn.builder.items import prepare_items, sample_items
from wazn.builder.models import ModelFiles, find_gguf
from wazn.builder.prompts import Prompt, parse_template, render_prompts
from wazn.builder.recipes import Recipe, load_recipe
from wazn.builder.sources import Words, file_words, recipe_words
from wazn.packages import progress
from wazn.packages.bundle import Tokens, write_bundle
from wazn.packages.bundle.layout import POSITIONS, SITES
from wazn.packages.digests import file_sha256
from wazn.packages.environment import describe_environment
from wazn.packages.errors import InputError, some
from wazn.packages.publish import check_new
from wazn.packages.table import Table

log = logging.getLogger(__name__)


def build_bundle(
    recipe: str | Path | Recipe,
    output: str | Path,
    *,
    model: str | Path | None = None,
    data: str | Path | None = None,
    prompt: str | None = None,
    positions: Sequence[str] = (),
    target: str | None = None,
    limit: int | None = None,
    seed: int | None = None,
    lexicon: str | Path | None = None,
    threads: int | None = None,
) -> Path:
    """Capture both sites of every block for a recipe's items, and return the bundle's path.

    `recipe` is a built-in name, a TOML file or a `Recipe`; the other arguments override it.
    `prompt` is a template, or the name of one of the recipe's conditions. `limit` takes a seeded
    sample of the items, and `lexicon` is a CAMeL database's path or `camel_data` name.
    """
    check_new(output := Path(output))
    if not isinstance(recipe, Recipe):
        recipe = load_recipe(recipe)
    if unknown := set(positions) - set(POSITIONS):
        raise InputError(f"The position {some(unknown)} is not one of {some(POSITIONS)}.")
    overrides = {
        "model": model and str(model),
        "prompt": prompt and recipe.conditions.get(prompt.lower(), prompt),
        "positions": tuple(dict.fromkeys(positions)) or None,
        "target": target and target.lower(),
        "seed": seed,
    }
    recipe = recipe.model_copy(update={k: v for k, v in overrides.items() if v is not None})
    parse_template(recipe.prompt)
    if not recipe.model:
        raise InputError(f"The recipe {recipe.name} names no model. Give one with --model.")
    words = _words(recipe, data, lexicon, limit)
    items = _items(recipe, words, limit, must_have_target=target is not None)
    prompts = render_prompts(recipe.prompt, items, locate_word=recipe.positions != ("final",))
    files = find_gguf(recipe.model)
    try_model(files.path)
    with open_model(files.path) as loaded:
        tokens = _tokenise(loaded, prompts, items)
        rows = {one: row for row, one in enumerate(sorted(set(tokens)))}
        batching = plan_batches(loaded, list(rows))
        provenance = {
            "recipe": {
                **recipe.model_dump(exclude={"model", "data", "conditions"}),
                "limit": limit,
            },
            **words.provenance(),
            **_describe_model(loaded, files, tokens),
            "batching": asdict(batching),
        }
        with (
            write_bundle(
                output,
                items.with_columns(prompt=[one.text for one in prompts]),
                [rows[one] for one in tokens],
                provenance,
                views=[f"{position}/{site}" for position in recipe.positions for site in SITES],
                layers=loaded.layers,
                width=loaded.width,
                tokens=list(rows),
            ) as writer,
            progress.task(f"Capturing {len(rows):,} distinct prompts", len(rows)) as advance,
        ):
            for states in capture(loaded, list(rows), recipe.positions, batching, threads):
                advance(writer.append(states))
    return output


def _words(
    recipe: Recipe, data: str | Path | None, lexicon: str | Path | None, limit: int | None
) -> Words:
    if data is not None:
        return file_words(Path(data), recipe.data)
    if recipe.data is None:
        raise InputError(f"The recipe {recipe.name} has no [data]. Give a file with --data.")
    return recipe_words(recipe.data, recipe.seed, lexicon, limit)


def _items(recipe: Recipe, words: Words, limit: int | None, must_have_target: bool) -> Table:
    shares = (recipe.split.train, recipe.split.dev, recipe.split.test)
    items = prepare_items(words.table, target=recipe.target, shares=shares, seed=recipe.seed)
    if limit:
        items = sample_items(items, limit, recipe.seed)
    if must_have_target or recipe.target in items:
        classes = set(items[recipe.target]) - {""}
        if len(classes) < 2 and not limit:
            raise InputError(
                f"The target {recipe.target} has only one class in {items.source} "
                f"({some(classes) or 'all empty'}), so nothing could be probed. "
                "Name another column with --target."
            )
    return items


def _tokenise(model: Model, prompts: Sequence[Prompt], items: Table) -> list[Tokens]:
    located: dict[Prompt, Tokens] = {}
    for row, prompt in enumerate(prompts):
        if prompt in located:
            continue
        try:
            # Tokenising takes long on a text that is far beyond any model's reach.
            if len(prompt.text) > 100 * model.max_tokens:
                raise InputError(f"the prompt is too long, at {len(prompt.text):,} characters")
            located[prompt] = tokens = model.tokenizer.locate(prompt)
            if len(tokens.ids) > model.max_tokens:
                raise InputError(
                    f"the prompt is too long: it has {len(tokens.ids):,} tokens, and the limit "
                    f"for this model is {model.max_tokens:,}"
                )
        except InputError as error:
            raise InputError(f"{items.place(row)}: {error}.") from error
    return [located[prompt] for prompt in prompts]


def _describe_model(model: Model, files: ModelFiles, tokens: Sequence[Tokens]) -> dict[str, Any]:
    tokenizer = model.tokenizer
    unknown = sum(tokenizer.unknown in one.ids[slice(*one.span)] for one in tokens)
    if unknown:
        log.warning(
            "The tokenizer can't spell %d of the words, and reads them as unknown.", unknown
        )
    return {
        "model": {
            "name": files.name,
            "title": model.metadata("general.name"),
            "revision": files.revision,
            "sha256": file_sha256(files.path),
            "architecture": model.architecture,
            "quantisation": model.quantisation,
            "licence": model.metadata("general.license") or "not stated",
        },
        "tokenizer": {
            "opening_tokens": tokenizer.opening,
            "closing_tokens": tokenizer.closing,
            "nfc": tokenizer.nfc,
            "special_tokens_parsed": False,
            "unknown_words": unknown,
        },
        "environment": {
            **describe_environment("llama-cpp-python", "gguf", "camel-tools"),
            "cpu_features": llama.llama_print_system_info().decode().strip(" |"),
        },
    }
