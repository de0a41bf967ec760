"""`wazn build`: from a recipe to bundles."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from wazn.builder.capture.recording import Output, record
from wazn.builder.capture.trial import try_model
from wazn.builder.data.data_files import Paths, listed
from wazn.builder.data.dataset import load_dataset
from wazn.builder.data.prompts import parse_template
from wazn.builder.data.user_data import Reading
from wazn.builder.models import find_gguf
from wazn.builder.models.hub import ModelFiles, is_local
from wazn.builder.recipes import Recipe, load_recipe
from wazn.packages.bundle.shards import Shard
from wazn.packages.errors import InputError
from wazn.packages.runtime.publish import check_folder, check_new, file_name


def build_bundle(
    recipe: str | Path | Recipe,
    output: str | Path,
    *,
    model: str | Path | Sequence[str | Path] = (),
    data: Paths | None = None,
    prompt: str | Sequence[str] = (),
    positions: str | Sequence[str] = (),
    bos: bool | None = None,
    target: str | None = None,
    by: str | None = None,
    share_sentences: bool = False,
    limit: int | None = None,
    seed: int | None = None,
    reading: Reading | None = None,
    study: Mapping[str, Any] | None = None,
    threads: int | None = None,
    shard: str | None = None,
) -> Path:
    """Capture the states of every block for a recipe's items, and return `output`.

    `recipe` is a built-in name, a TOML file or a `Recipe`; the other arguments override it, and
    `study` the keys of its `[study]`. `prompt` is a template or a condition's name, and `limit`
    takes a seeded sample of the items. `model`, `data`, `prompt` and `positions` each take one
    value or several. `bos` says whether to add a BOS token that the tokenizer doesn't.

    With several models or prompts, `output` is a folder with a bundle for each pair. After an
    interruption, the same call goes on where it stopped.

    `shard`, such as "2/8", builds only that part, for `merge_shards`. Its `output` is a folder
    unless it ends in .h5.
    """
    output = Path(output)
    study = {k: str(v) if isinstance(v, Path) else v for k, v in (study or {}).items()}
    recipe = (recipe if isinstance(recipe, Recipe) else load_recipe(recipe)).changed(
        {
            "model": tuple(listed(model)),
            "prompt": tuple(listed(prompt)),
            "positions": tuple(dict.fromkeys(listed(positions))),
            "target": target and target.lower(),
            "bos": bos,
            "seed": seed,
            "split.by": by,
            **{f"study.{key}": value for key, value in study.items()},
        }
    )
    outputs = _outputs(recipe, output, None if shard is None else Shard.parse(shard))
    for template in recipe.prompt:
        parse_template(recipe.conditions.get(template.lower(), template))
    # Whatever can fail does so before the first capture, and before any model's download.
    found = {name: _tried(name) for name in recipe.model if is_local(name)}
    dataset = load_dataset(
        recipe,
        data,
        reading or Reading(),
        limit,
        needs_target=bool(target),
        share_sentences=share_sentences,
    )
    prompted = {prompt: dataset.prompted(prompt) for _, prompt in outputs}
    found |= {name: _tried(name) for name in recipe.model if name not in found}
    for (name, condition), destination in outputs.items():
        record(dataset, *prompted[condition], found[name], destination, threads)
    return output


def _tried(model: str) -> ModelFiles:
    files = find_gguf(model)
    try_model(files.path)
    return files


def _outputs(
    recipe: Recipe, output: Path, shard: Shard | None
) -> dict[tuple[str, str | None], Output]:
    """The file for each pair of a model and a prompt."""
    if not recipe.model:
        raise InputError(f"The recipe {recipe.name} names no model. Give one with --model.")
    prompts: list[str | None] = [*dict.fromkeys(recipe.prompt)] or [None]
    pairs = list(product(dict.fromkeys(recipe.model), prompts))
    into_folder = len(pairs) > 1 or (shard and output.suffix != ".h5")
    if into_folder:
        check_folder(output, "Shards" if len(pairs) == 1 else f"{len(pairs)} bundles")
    elif not (shard and output.is_file()):  # a scheduler may run a finished job again
        check_new(output)
    outputs: dict[tuple[str, str | None], Output] = {}
    for model, prompt in pairs:
        name = re.split(r"[/\\:]", model.rstrip("/\\"))[-1].removesuffix(".gguf")
        if len(prompts) > 1:
            name += f"-{prompt if prompt in recipe.conditions else prompts.index(prompt) + 1}"
        path = output / file_name(name, shard.suffix if shard else ".h5") if into_folder else output
        if any(path == other.path for other in outputs.values()):
            raise InputError(f"Two of the models would both give {path}. Rename one.")
        outputs[model, prompt] = Output(path, name, shard)
    return outputs
