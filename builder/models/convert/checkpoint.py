"""A transformers model folder: its settings and its safetensors."""

from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16, in which most checkpoints are stored)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from wazn.builder.models.files import missing_from_folder, read_settings
from wazn.packages.errors import InputError, first_few

ARCHITECTURES = ("llama", "qwen2", "qwen3", "gpt2", "bert")


class Checkpoint:
    """Reads a tensor only when asked, so that memory holds one at a time."""

    def __init__(self, folder: Path, name: str) -> None:
        if missing := missing_from_folder(folder):
            raise InputError(f"Can't convert {name}: {folder} has no {missing}.")
        self.folder, self.name = folder, name
        self.config = self.settings("config.json")
        self.architecture: str = self.config.get("model_type", "")
        if self.architecture not in ARCHITECTURES:
            raise InputError(
                f"Can't convert {name}: its model_type is {self.architecture!r}, and wazn converts "
                f"{first_few(ARCHITECTURES)}. Give a GGUF file of it instead."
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
        return read_settings(self.folder / file)

    def tensor(self, key: str) -> NDArray[np.float32]:
        """A tensor's values."""
        with safe_open(self._homes[key], "numpy") as shard:
            return np.asarray(shard.get_tensor(key), np.float32)
