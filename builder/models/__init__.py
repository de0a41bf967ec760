"""Find the GGUF file for a model, downloading or converting it the first time."""

import hashlib
from pathlib import Path

from platformdirs import user_cache_path

from wazn.builder.models.files import CONFIG, ModelFiles, folder_digest, read_settings
from wazn.builder.models.hub import locate_model, short_name
from wazn.packages.errors import InputError
from wazn.packages.runtime.publish import cached, check_new, published

# The converter is imported where it is used. It needs llama.cpp, which the LoRA pilot, another
# user of this package, is installed without.


def find_gguf(model: str | Path, unrounded: bool = False) -> ModelFiles:
    """Resolve a GGUF file, a folder, or `REPO[@REVISION][:FILE.gguf]` to a local GGUF file.

    A conversion has float16 weights. With `unrounded`, a checkpoint in float32 stays so.
    """
    from wazn.builder.models import convert

    found = locate_model(str(model), check=convert.check_before_download)
    if found.path.is_file():
        return found
    version = convert.converter_version(found.path, found.name)
    config = read_settings(found.path / CONFIG)
    is_float32 = (config.get("dtype") or config.get("torch_dtype")) in (None, "float32")
    weights, suffix = ("f32", "-f32.gguf") if unrounded and is_float32 else ("f16", ".gguf")
    key = hashlib.sha256(f"{version} {found.name} {folder_digest(found.path)}".encode()).hexdigest()
    gguf = user_cache_path("wazn") / "models" / f"{short_name(found.name)}-{key[:16]}{suffix}"
    cached(gguf, lambda draft: convert.convert_folder(found.path, draft, found.name, weights))
    return ModelFiles(gguf, found.name, found.revision)


def convert_model(model: str | Path, output: str | Path, weights: str = "f16") -> Path:
    """Write the GGUF of a transformers model on the hub or in a folder: f16, f32, bf16 or q8_0."""
    from wazn.builder.models import convert

    check_new(output := Path(output))
    convert.check_weight_type(weights)
    found = locate_model(str(model), check=convert.check_before_download)
    if found.path.is_file():
        raise InputError(f"{model} is a file. Give the hub name or folder of a transformers model.")
    with published(output) as draft:
        convert.convert_folder(found.path, draft, found.name, weights)
    return output
