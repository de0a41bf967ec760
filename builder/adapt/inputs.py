"""The model and the data of a pilot, each with the digest that pins it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wazn.builder.data.items import prepare_items, used_items
from wazn.builder.data.sources import Words
from wazn.builder.data.user_data import Reading, choose_words
from wazn.builder.models.files import (
    CONFIG,
    ModelFiles,
    folder_digest,
    is_bidirectional_decoder,
    read_settings,
)
from wazn.builder.models.hub import locate_model
from wazn.packages.bundle import open_bundle
from wazn.packages.errors import InputError, first_few
from wazn.packages.lora_plan import Shape
from wazn.packages.runtime.digests import file_sha256
from wazn.packages.runtime.toml_files import validate
from wazn.packages.tables.files import read_table
from wazn.packages.tables.table import Table

ARCHITECTURES = ("llama", "qwen2", "qwen3")
"""Those whose blocks have `q_proj` and `v_proj`."""


@dataclass(frozen=True)
class PinnedModel:
    files: ModelFiles
    revision: str
    """The hub's commit, or the digest of a folder's files."""
    shape: Shape


def pin_model(model: str, revision: str | None = None) -> PinnedModel:
    """Find a transformers model, at `revision` if it comes from the hub."""
    if model.endswith(".gguf"):
        raise InputError(f"LoRA can't train the GGUF file {model}. Name its original with --model.")
    files = locate_model(model, revision, lambda folder, name, _: _trainable_config(folder, name))
    config = _trainable_config(files.path, model)
    keys = {
        "layers": "num_hidden_layers",
        "width": "hidden_size",
        "heads": "num_attention_heads",
        "kv_heads": "num_key_value_heads",
        "head_dim": "head_dim",
        "mlp_width": "intermediate_size",
    }
    sizes = {ours: config.get(theirs) for ours, theirs in keys.items()}
    shape = validate(sizes, Shape, f"The {CONFIG} of {model}")
    return PinnedModel(files, files.revision or f"sha256:{folder_digest(files.path)}", shape)


def _trainable_config(folder: Path, model: str) -> dict[str, Any]:
    config = read_settings(folder / CONFIG)
    if config.get("model_type") not in ARCHITECTURES:
        raise InputError(
            f"{model} is of type {config.get('model_type')}, not {first_few(ARCHITECTURES)}."
        )
    if is_bidirectional_decoder(config):
        raise InputError(f"LoRA trains causal models only, and {model} is set to see both ways.")
    return config


def load_items(path: Path, target: str) -> tuple[Table, str]:
    """The items of a bundle or a table, with its content digest or SHA-256."""
    if path.suffix == ".h5":
        with open_bundle(path, verify=True) as bundle:
            return bundle.items, bundle.digest.removeprefix("sha256:")
    table = choose_words(Words(read_table(path)), Reading()).table
    return used_items(prepare_items(table, target=target)), file_sha256(path)
