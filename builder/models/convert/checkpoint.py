"""A transformers model's weights, from safetensors or from PyTorch's own format."""

import re
import zipfile
from collections.abc import Iterator
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from safetensors import SafetensorError, safe_open

from wazn.builder.models.convert.record import (
    Architecture,
    Config,
    Tensor,
    UnsupportedError,
    Values,
)
from wazn.builder.models.files import PICKLED, weight_files
from wazn.packages.errors import InputError

_SAFE_TORCH = (2, 6)
"""Before this version, a file could run code even under `weights_only` (CVE-2025-32434)."""
_NEVER_USED = re.compile(r"(^|\.)(classifier|qa_outputs|score)\.|position_ids$|inv_freq$")


def stored_tensors(folder: Path, architecture: Architecture) -> dict[str, Tensor]:
    """Every tensor by its key, which is its name without the prefix and with today's endings."""
    stored = [
        tensor
        for file in weight_files(folder)
        for tensor in (_safetensors if file.endswith(".safetensors") else _pickled)(folder / file)
    ]
    by_key = {}
    for tensor in sorted(stored, key=lambda tensor: tensor.name):
        key = re.sub(f"^{architecture.prefix}", "", tensor.name)
        by_key[key.replace(".gamma", ".weight").replace(".beta", ".bias")] = tensor
    return by_key


def read_tensors(folder: Path, architecture: Architecture, config: Config) -> list[Tensor]:
    """The tensors that llama.cpp needs, under its names and in its layouts."""
    kind = next(k for k, name in gguf.MODEL_ARCH_NAMES.items() if name == architecture.gguf_name)
    names = gguf.get_tensor_name_map(kind, config.get("num_hidden_layers") or config["n_layer"])
    tensors = []
    for key, tensor in stored_tensors(folder, architecture).items():
        if _NEVER_USED.search(tensor.name) or re.search(architecture.unused, tensor.name):
            continue
        found = (names.get_name(start + key, (".weight", ".bias")) for start in ("model.", ""))
        if not (name := next(filter(None, found), None)):
            raise UnsupportedError(f"{tensor.name} is no {config['model_type']} tensor")
        # llama.cpp reuses the embeddings where there is no output matrix.
        if not (name == "output.weight" and config.get("tie_word_embeddings")):
            tensors.append(architecture.adjust(config, Tensor(name, tensor.shape, tensor.load)))
    return tensors


def require_torch(name: str) -> None:
    """Refuse pickled weights, with both ways out, unless a torch that reads them safely is here."""
    try:
        version = tuple(map(int, re.findall(r"\d+", metadata.version("torch"))[:2]))
    except metadata.PackageNotFoundError:
        version = ()
    if version < _SAFE_TORCH:
        raise InputError(
            f"Can't convert {name}: its weights are only in {PICKLED}, which takes torch to read. "
            "Either run `pip install 'torch>=2.6'`, or name a copy that has safetensors. The hub "
            "often has one in a pull request by SFconvertbot, under the model's Community tab. "
            "Name that as REPO@refs/pr/NUMBER."
        )


def _safetensors(file: Path) -> Iterator[Tensor]:
    # It teaches NumPy bfloat16, in which most checkpoints are stored, and is slow to import.
    import ml_dtypes  # noqa: F401

    def load(key: str) -> Values:
        with safe_open(file, "numpy") as shard:
            return np.asarray(shard.get_tensor(key), np.float32)

    try:
        with safe_open(file, "numpy") as shard:
            for key in shard.keys():  # noqa: SIM118
                yield Tensor(key, tuple(shard.get_slice(key).get_shape()), partial(load, key))
    except SafetensorError as error:
        raise InputError(f"{file} is damaged: {error}.") from error


def _pickled(file: Path) -> Iterator[Tensor]:
    require_torch(str(file.parent))
    import torch

    def load(stored: Any) -> Values:
        return stored.detach().float().numpy()

    if not zipfile.is_zipfile(file):
        raise InputError(
            f"{file} is damaged, or was saved before PyTorch 1.6, in a format that torch no longer "
            "loads safely. If you trust it, load it with torch.load(weights_only=False) and "
            "save it again with torch.save."
        )
    try:
        state = torch.load(file, "cpu", weights_only=True, mmap=True)
        for key, stored in state.items():
            yield Tensor(str(key), tuple(stored.shape), partial(load, stored))
    except Exception as error:  # unpickling may raise anything
        # torch's own message advises loading the file without the safeguard.
        raise InputError(
            f"{file} is damaged, or holds more than tensors, which wazn won't load because it "
            f"could run code ({type(error).__name__})."
        ) from error
