"""From a recipe to its items and their prompts. No model is involved yet."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wazn.builder.data.items import prepare_items, sample_items, used_items
from wazn.builder.data.prompts import Prompt, render_prompts
from wazn.builder.data.sources import Words, data_file, file_source, lexicon_words
from wazn.builder.data.user_data import Reading, tidy
from wazn.builder.recipes import Recipe, Split
from wazn.builder.study.questions import pose
from wazn.builder.study.stimuli import crossed_stimuli, productivity_stimuli
from wazn.packages.errors import InputError, first_few
from wazn.packages.tables.files import read_table
from wazn.packages.tables.table import Table


@dataclass(frozen=True)
class Dataset:
    """The items that all of a recipe's bundles share."""

    recipe: Recipe
    items: Table
    provenance: dict[str, Any]

    def prompted(self, prompt: str | None) -> tuple[Table, list[Prompt], str | None]:
        """The items with their prompts, and the template behind those.

        `prompt` is a template or a condition's name. By default a word that has a sentence is
        shown inside it, and any other as the recipe's `alone` condition has it.
        """
        recipe = self.recipe
        template = None if prompt is None else recipe.conditions.get(prompt.lower(), prompt)
        if recipe.study:
            items, prompts = pose(self.items, recipe.study, template)
        else:
            if template is None:
                alone = recipe.conditions.get("alone", "{surface}")
                template = "{sentence}" if all(self.items.get("sentence")) else alone
            items = self.items
            prompts = render_prompts(template, items, locate_word=recipe.positions != ("final",))
        return items.with_columns(prompt=[one.text for one in prompts]), prompts, template


def load_dataset(recipe: Recipe, data: Path | None, reading: Reading, limit: int | None) -> Dataset:
    """Get the words, from `data` if it is given, and split them."""
    if data and recipe.data and recipe.data.words:
        # These shares suit a lexicon's plenty, and would starve a small file's train split.
        recipe = recipe.changed({"split": Split(by=recipe.split.by)})
    words, split = _words(recipe, data, reading, limit), recipe.split
    shares, target = (split.train, split.dev, split.test), recipe.target.lower()
    items = used_items(
        prepare_items(words.table, by=split.by, target=target, shares=shares, seed=recipe.seed)
    )
    if target in items and not recipe.study and len(classes := set(items[target]) - {""}) < 2:
        raise InputError(
            f"The target {target} has only one class in {items.source} ({first_few(classes)}), "
            "so nothing could be probed. Name another column with --target."
        )
    if limit:
        items = sample_items(items, limit, recipe.seed)
    recorded = recipe.model_dump(mode="json", exclude={"model", "prompt", "data", "conditions"})
    for key, value in (recorded["study"] or {}).items():
        if key in ("roots", "patterns") and isinstance(value, str):
            recorded["study"][key] = Path(value).name  # a bundle holds no local path
    recorded |= {"limit": limit, "columns": dict(reading.columns), "keep": dict(reading.keep)}
    return Dataset(recipe, items, {"recipe": recorded, **words.provenance()})


def _words(recipe: Recipe, path: Path | None, reading: Reading, limit: int | None) -> Words:
    data, study = recipe.data, recipe.study
    if study and not study.dataset:
        if path:
            raise InputError(
                f"The recipe {recipe.name} makes its own words. For roots, use --roots."
            )
        return crossed_stimuli(study, recipe.seed, reading.lexicon)
    if path is None:
        if data is None:
            raise InputError(f"The recipe {recipe.name} has no [data]. Give a file with --data.")
        if data.words:
            count = min(data.words, limit or data.words)
            words = lexicon_words(count, recipe.seed, reading.lexicon)
            return tidy(words, replace(reading, fill=False))
        path = data_file(data)
    if study:
        return productivity_stimuli(path, file_source(path, data), reading.lexicon)
    if data:
        reading = replace(
            reading,
            columns={**data.columns, **reading.columns},
            keep={**data.keep, **reading.keep},
            fill=data.fill if reading.fill is None else reading.fill,
        )
    return tidy(Words(read_table(path), file_source(path, data)), reading)
