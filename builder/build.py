"""`wazn build`: from a recipe to bundles."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from wazn.builder.capture.precision import at_precision, check_precision
from wazn.builder.capture.recording import Output, record
from wazn.builder.capture.trial import try_gpu, try_model
from wazn.builder.data.data_files import Paths, listed
from wazn.builder.data.forecast import forecast
from wazn.builder.data.prompts import parse_template
from wazn.builder.data.user_data import Reading
from wazn.builder.dataset import Dataset, load_dataset
from wazn.builder.llama.devices import find_gpus
from wazn.builder.models import find_gguf
from wazn.builder.models.hub import ModelFiles, is_local, short_name
from wazn.builder.models.untrained import untrained_gguf
from wazn.builder.recipes import OWN_WORDS, Recipe, is_recipe, load_recipe
from wazn.builder.tokens.alignment import measure_alignment
from wazn.builder.tokens.gold import default_words
from wazn.builder.tokens.vocabularies import gguf_vocabulary
from wazn.packages.bundle.shards import Shard
from wazn.packages.errors import InputError
from wazn.packages.tables.table import column_name


def build_bundle(
    recipe: Paths | Recipe,
    output: str | Path,
    *,
    model: str | Path | Sequence[str | Path] = (),
    data: Paths | None = None,
    prompt: str | Sequence[str] = (),
    positions: str | Sequence[str] = (),
    bos: bool | None = None,
    untrained: bool = False,
    weights_seed: int | None = None,
    target: str | None = None,
    by: str | None = None,
    shares: Sequence[float] | None = None,
    share_sentences: bool = False,
    limit: int | None = None,
    seed: int | None = None,
    reading: Reading | None = None,
    study: Mapping[str, Any] | None = None,
    threads: int | None = None,
    shard: str | None = None,
    precision: str | None = None,
    gpu: bool = False,
) -> Path:
    """Capture the states of every block for a recipe's items, and return `output`.

    `recipe` is a built-in name, a TOML file or a `Recipe`; or else one or more files of words. The
    other arguments override it, and `study` the keys of its `[study]`. `prompt` is a template or a
    condition's name, `shares` those of train, dev and test, and `limit` takes a seeded sample of
    the items. `model`, `data`, `prompt` and `positions` each take one value or several. `bos` says
    whether to add a BOS token that the tokenizer doesn't.

    `untrained` gives each model random weights, drawn from `weights_seed` or else from the
    recipe's seed.

    `precision` rounds the weights to "f16", "bf16" or "q8_0" first, and `gpu` runs them on the
    GPU. Both trade some exactness for speed.

    With several models or prompts, `output` is a folder with a bundle for each pair. After an
    interruption, the same call goes on where it stopped.

    `shard`, such as "2/8", builds only that part, for `merge_shards`. Its `output` is a folder
    unless it ends in .h5.
    """
    output, reading = Path(output), reading or Reading()
    study = {k: str(v) if isinstance(v, Path) else v for k, v in (study or {}).items()}
    if not isinstance(recipe, Recipe):
        recipe, data = _recipe_and_data(listed(recipe), data)
    recipe = recipe.changed(
        {
            "model": tuple(listed(model)),
            "prompt": tuple(listed(prompt)),
            "positions": tuple(dict.fromkeys(listed(positions))),
            "target": target and column_name(target),
            "bos": bos,
            "seed": seed,
            "split.by": by,
            **{f"study.{key}": value for key, value in study.items()},
        }
    )
    if weights_seed is not None and not untrained:
        raise InputError("--weights-seed is the seed of an untrained model, so add --untrained.")
    label = "-untrained" * untrained + ("" if weights_seed is None else f"-{weights_seed}")
    if untrained and weights_seed is None:
        weights_seed = recipe.seed
    outputs = _outputs(recipe, output, None if shard is None else Shard.parse(shard), label)
    for template in map(recipe.template, recipe.prompt):
        parse_template(template)
    # Whatever can fail does so before the first capture, and before any model's download.
    if precision is not None:
        check_precision(precision := precision.lower(), gpu)
    if gpu:
        find_gpus()
    tried = partial(_tried, weights_seed=weights_seed, precision=precision, gpu=gpu)
    found = {name: tried(name) for name in recipe.model if is_local(name)}
    dataset = load_dataset(
        recipe,
        data,
        reading,
        limit,
        needs_target=bool(target),
        shares=shares,
        share_sentences=share_sentences,
    )
    prompted = {prompt: dataset.prompted(prompt) for _, prompt in outputs}
    if not recipe.study:
        split_made_by = dataset.provenance["recipe"]["split_made_by"]
        forecast(dataset.items, recipe.target.lower(), split_made_by)
    found |= {name: tried(name) for name in recipe.model if name not in found}
    datasets = {
        name: _with_alignment(dataset, files, reading) if recipe.study else dataset
        for name, files in found.items()
    }
    for (name, condition), destination in outputs.items():
        record(datasets[name], *prompted[condition], found[name], destination, threads, gpu)
    return output


def _recipe_and_data(names: Sequence[str], data: Paths | None) -> tuple[Recipe, Paths | None]:
    recipes = [name for name in names if is_recipe(name)]
    if not recipes:
        return load_recipe("pos").changed({"name": OWN_WORDS}), [*names, *listed(data)]
    if len(names) > 1:
        raise InputError(
            f"{recipes[0]} is a recipe, so it must stand alone. Give it your files with --data."
        )
    return load_recipe(recipes[0]), data


def _tried(model: str, weights_seed: int | None, precision: str | None, gpu: bool) -> ModelFiles:
    files = find_gguf(model) if weights_seed is None else untrained_gguf(model, weights_seed)
    try_model(files.path)
    if precision:
        try_model((files := at_precision(files, precision)).path)
    if gpu:
        try_gpu(files.path)
    return files


def _with_alignment(dataset: Dataset, files: ModelFiles, reading: Reading) -> Dataset:
    """A study's report shows the figures of `wazn tokens`, and `audit` has no tokenizer."""
    if not (words := default_words(reading.lexicon)).words:
        return dataset
    with gguf_vocabulary(files.path, files.name) as vocabulary:
        alignment = measure_alignment(vocabulary, words)
    stated = {"tokenizer": {"alignment": asdict(alignment)}}
    return replace(dataset, provenance=dataset.provenance | stated)


def _outputs(
    recipe: Recipe, output: Path, shard: Shard | None, label: str
) -> dict[tuple[str, str | None], Output]:
    """The file for each pair of a model and a prompt. `label` follows each model's name."""
    if not recipe.model:
        raise InputError(f"The recipe {recipe.name} names no model. Give one with --model.")
    named = (p.lower() if p.lower() in recipe.conditions else p for p in recipe.prompt)
    prompts: list[str | None] = [*dict.fromkeys(named)] or [None]
    pairs = list(product(dict.fromkeys(recipe.model), prompts))
    names = []
    for model, prompt in pairs:
        name = short_name(model) + label
        if len(prompts) > 1:
            name += f"-{prompt if prompt in recipe.conditions else prompts.index(prompt) + 1}"
        names.append(name)
    return dict(zip(pairs, Output.for_each(names, output, shard), strict=True))
