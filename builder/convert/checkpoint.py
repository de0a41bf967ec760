"""A transformers model folder: its settings and its safetensors."""

import json
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16, in which most checkpoints are stored)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from wazn.packages.errors import InputError, some
from wazn.packages.table_files import read_text

ARCHITECTURES = ("llama", "qwen2", "qwen3", "gpt2", "bert")
FILES = (
    "config.json",
    "generation_config.json",
    "model*.safetensors",
    "model.safetensors.index.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "vocab.txt",
)
"""All that a conversion reads."""


def missing_part(folder: Path) -> str | None:
    """The first file that the folder needs and lacks."""
    shards = _read_json(folder / "model.safetensors.index.json").get("weight_map", {})
    needed = ["config.json", *(sorted(set(shards.values())) or ["model.safetensors"])]
    if not (folder / "vocab.txt").is_file():
        needed.append("tokenizer.json")
    return next((name for name in needed if not (folder / name).is_file()), None)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path))) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a JSON object: {error}.") from error


class Checkpoint:
    """Reads a tensor only when asked, so that memory holds one at a time."""

    def __init__(self, folder: Path, name: str) -> None:
        if missing := missing_part(folder):
            raise InputError(f"Can't convert {name}: {folder} has no {missing}.")
        self.folder, self.name = folder, name
        self.config = self.settings("config.json")
        self.architecture: str = self.config.get("model_type", "")
        if self.architecture not in ARCHITECTURES:
            raise InputError(
                f"Can't convert {name}: its model_type is {self.architecture!r}, and wazn converts "
                f"{some(ARCHITECTURES)}. Give a GGUF file of it instead."
            )
        self.shapes: dict[str, tuple[int, ...]] = {}
        self._homes: dict[str, Path] = {}
        for file in sorted(folder.glob("model*.safetensors")):
            try:
                with safe_open(file, "numpy") as shard:
                    for key in shard.keys():  # noqa: SIM118
                        self.shapes[key] = tuple(shard.get_slice(key).get_shape())
                        self._homes[key] = file
            except SafetensorError as error:
                raise InputError(f"{file} is damaged: {error}.") from error

    def settings(self, file: str) -> dict[str, Any]:
        """One of the folder's JSON files; empty if it is absent."""
        return _read_json(self.folder / file)

    def tensor(self, key: str) -> NDArray[np.float32]:
        """A tensor's values."""
        with safe_open(self._homes[key], "numpy") as shard:
            return np.asarray(shard.get_tensor(key), np.float32)
