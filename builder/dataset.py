"""From a recipe to its items and their prompts. No model is involved yet."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from wazn.builder.data.data_files import Paths, listed_paths, read_data
from wazn.builder.data.gaps import fill_gaps
from wazn.builder.data.holding_out import HoldOut
from wazn.builder.data.items import (
    check_items,
    how_prepared,
    prepare_items,
    sample_items,
    used_items,
)
from wazn.builder.data.prompts import Prompt, parse_template, render_prompts
from wazn.builder.data.sources import Words, data_file, file_source, lexicon_words
from wazn.builder.data.user_data import Reading, choose_words
from wazn.builder.data.word_checks import is_of_arabic
from wazn.builder.recipes import OWN_WORDS, Recipe, Split
from wazn.builder.study.questions import pose
from wazn.builder.study.stimuli import crossed_stimuli, productivity_stimuli
from wazn.lexicon.lookup import FIELDS
from wazn.lexicon.words import Word
from wazn.packages.errors import InputError, first_few
from wazn.packages.splits import SPLITS
from wazn.packages.tables.table import Table

_ADDED = {*FIELDS, "lookup", "root_candidates", "id", "root_key", "group", "split", "held_out"}
"""The columns that may not be there until the words have been looked up and split."""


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
        template = None if prompt is None else recipe.template(prompt)
        if recipe.study:
            items, prompts = pose(self.items, recipe.study, template)
        else:
            if template is None:
                alone = recipe.conditions.get("alone", "{surface}")
                template = "{sentence}" if _has_sentences(self.items) else alone
            items = self.items
            prompts = render_prompts(template, items, locate_word=recipe.positions != ("final",))
        return items.with_columns(prompt=[each.text for each in prompts]), prompts, template


def _has_sentences(items: Table) -> bool:
    """One lost sentence must not take all the other words out of theirs."""
    sentences = items.get("sentence")
    if 0 < 2 * sentences.count("") < len(items):
        raise InputError(
            f"{items.place(sentences.index(''))} has no sentence, though most words have one. Give "
            "it, or drop the row, or show every word alone with --prompt '{surface}'."
        )
    return all(sentences)


def load_dataset(
    recipe: Recipe,
    data: Paths | None,
    reading: Reading,
    limit: int | None,
    *,
    needs_target: bool = False,
    shares: Sequence[float] | None = None,
    share_sentences: bool = False,
) -> Dataset:
    """Get the words, from `data` if it is given, and split them."""
    paths = listed_paths(data)
    if paths and recipe.data and recipe.data.words:
        # These shares suit a lexicon's plenty, and would starve a small file's train split.
        recipe = recipe.changed({"split": Split(by=recipe.split.by)})
    split, target = recipe.split, recipe.target.lower()
    usual = (split.train, split.dev, split.test)
    plan = HoldOut(split.by, target, shares or usual, recipe.seed, share_sentences)
    recipe = recipe.changed({f"split.{s}": n for s, n in zip(SPLITS, plan.shares, strict=True)})
    recorded = _recorded(recipe, reading, limit)
    reading = _recipes_reading(recipe, reading)
    words = _words(recipe, paths, reading, limit, target if needs_target else None, shares)
    if recipe.name == OWN_WORDS and not is_of_arabic(words.table):
        recipe = recipe.changed({"conditions": {"alone": "{surface}"}})
    items = used_items(prepare_items(words.table, **asdict(plan)))
    if needs_target:
        items.require(target)
    if not recipe.study:
        _check_classes(items, target)
    if limit:
        items = sample_items(items, limit, recipe.seed)
    recorded |= how_prepared(words.table, reading, share_sentences)
    return Dataset(recipe, items, {"recipe": recorded, **words.provenance()})


def _recorded(recipe: Recipe, reading: Reading, limit: int | None) -> dict[str, Any]:
    recorded = recipe.model_dump(mode="json", exclude={"model", "prompt", "data", "conditions"})
    for key, value in (recorded["study"] or {}).items():
        if key in ("roots", "patterns") and isinstance(value, str):
            recorded["study"][key] = Path(value).name  # a bundle holds no local path
    keep = {name: list(values) for name, values in reading.keep.items()}
    return recorded | {"limit": limit, "columns": dict(reading.columns), "keep": keep}


def _recipes_reading(recipe: Recipe, reading: Reading) -> Reading:
    """What the recipe says of its table, where the user says nothing else."""
    if not (data := recipe.data):
        return reading
    return replace(
        reading,
        columns={**data.columns, **reading.columns},
        keep={**data.keep, **data.keep_for.get(recipe.target.lower(), {}), **reading.keep},
        not_missing=(*data.not_missing, *reading.not_missing),
        fill=data.fill if reading.fill is None else reading.fill,
    )


def _words(
    recipe: Recipe,
    paths: Sequence[Path],
    reading: Reading,
    limit: int | None,
    target: str | None,
    shares: Sequence[float] | None,
) -> Words:
    data, study = recipe.data, recipe.study
    if reading.header and (study or (not paths and data and data.words)):
        raise InputError(f"The recipe {recipe.name} reads no table here, so leave out --header.")
    if study and not study.dataset:
        if paths:
            raise InputError(
                f"The recipe {recipe.name} makes its own words. For roots, use --roots."
            )
        return crossed_stimuli(study, recipe.seed, reading.lexicon)
    if not paths:
        if data is None:
            raise InputError(f"The recipe {recipe.name} has no [data]. Give a file with --data.")
        if data.words:
            names = [*(field.name for field in fields(Word)), *map(str.lower, reading.columns)]
            check_items(empty := Table({name: [] for name in names}, "the lexicon's words"), target)
            _check_early(recipe, empty)
            count = min(data.words, limit or data.words)
            return choose_words(lexicon_words(count, recipe.seed, reading.lexicon), reading)
        paths = [data_file(data)]
    if study:
        if len(paths) > 1:
            raise InputError(f"The recipe {recipe.name} reads one file, not {len(paths)}.")
        return productivity_stimuli(paths[0], file_source(paths[0], data), reading.lexicon)
    words = choose_words(Words.from_files(read_data(paths, reading.header), paths, data), reading)
    check_items(words.table, target, shares)
    if data and data.only_labelled and recipe.target.lower() not in _ADDED:
        words = replace(words, table=_labelled(words.table, recipe.target.lower()))
    _check_early(recipe, words.table)
    return fill_gaps(words, reading)


def _labelled(table: Table, target: str) -> Table:
    _check_classes(table, target)
    return table.take(row for row, label in enumerate(table[target]) if label)


def _check_early(recipe: Recipe, table: Table) -> None:
    """Try the classes and the prompts before the look-up, which can take minutes."""
    if len(table) and recipe.target.lower() not in _ADDED:
        _check_classes(table, recipe.target.lower())
    for prompt in recipe.prompt or [None]:
        template = "{surface}" if prompt is None else recipe.template(prompt)
        named = {name for _, name in parse_template(template) if name}
        for name in sorted(named - _ADDED):
            table.require(name)
        if len(table) and not named & _ADDED and (prompt or _has_sentences(table)):
            Dataset(recipe, table, {}).prompted(prompt)


def _check_classes(items: Table, target: str) -> None:
    if target in items and len(classes := set(items[target]) - {""}) < 2:
        raise InputError(
            f"The target {target} has only one class in {items.source} ({first_few(classes)}), "
            "so nothing could be probed. Name another column with --target."
        )
