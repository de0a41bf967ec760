"""Find the GGUF file for a model, downloading or converting it the first time."""

import hashlib
from pathlib import Path

from platformdirs import user_cache_path

from wazn.builder.models.convert import CONVERTER_VERSION, convert_folder
from wazn.builder.models.files import ModelFiles, folder_digest
from wazn.builder.models.hub import locate_model
from wazn.packages.errors import InputError
from wazn.packages.runtime.publish import cached, check_new, published


def find_gguf(model: str | Path) -> ModelFiles:
    """Resolve a GGUF file, `REPO:FILE.gguf`, a hub name or a folder to a local GGUF file."""
    found = locate_model(str(model))
    if found.path.is_file():
        return found
    key = hashlib.sha256(
        f"{CONVERTER_VERSION} {found.name} {folder_digest(found.path)}".encode()
    ).hexdigest()
    gguf = user_cache_path("wazn") / "models" / f"{Path(found.name).name}-{key[:16]}.gguf"
    cached(gguf, lambda draft: convert_folder(found.path, draft, found.name, "f16"))
    return ModelFiles(gguf, found.name, found.revision)


def convert_model(model: str | Path, output: str | Path, weights: str = "f16") -> Path:
    """Write the GGUF of a hub model or folder with safetensors, as f16, f32, bf16 or q8_0."""
    check_new(output := Path(output))
    found = locate_model(str(model))
    if found.path.is_file():
        raise InputError(f"{model} is a file. Give the hub name or folder of a safetensors model.")
    with published(output) as draft:
        convert_folder(found.path, draft, found.name, weights)
    return output
