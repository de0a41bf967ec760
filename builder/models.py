"""Find the GGUF file for a model, downloading or converting it the first time."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from wazn.builder.convert import CONVERTER_VERSION, convert_folder
from wazn.builder.convert.checkpoint import FILES, missing_part
from wazn.packages.digests import file_sha256
from wazn.packages.errors import InputError
from wazn.packages.publish import cached, check_new, published

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelFiles:
    """A GGUF file or a folder of safetensors. `name` is fit for a bundle: it has no path."""

    path: Path
    name: str
    revision: str | None = None


def find_gguf(model: str | Path) -> ModelFiles:
    """Resolve a GGUF file, `REPO:FILE.gguf`, a hub name or a folder to a local GGUF file."""
    found = _locate(str(model))
    if found.path.is_file():
        return found
    sources = sorted({file for pattern in FILES for file in found.path.glob(pattern)})
    listing = "".join(f"{file.name} {file_sha256(file)}\n" for file in sources)
    key = hashlib.sha256(f"{CONVERTER_VERSION} {found.name}\n{listing}".encode()).hexdigest()
    gguf = user_cache_path("wazn") / "models" / f"{Path(found.name).name}-{key[:16]}.gguf"
    cached(gguf, lambda draft: convert_folder(found.path, draft, found.name, "f16"))
    return ModelFiles(gguf, found.name, found.revision)


def convert_model(model: str | Path, output: str | Path, weights: str = "f16") -> Path:
    """Write the GGUF of a hub model or folder with safetensors, as f16, f32, bf16 or q8_0."""
    check_new(output := Path(output))
    found = _locate(str(model))
    if found.path.is_file():
        raise InputError(f"{model} is a file. Give the hub name or folder of a safetensors model.")
    with published(output) as draft:
        convert_folder(found.path, draft, found.name, weights)
    return output


def _locate(model: str) -> ModelFiles:
    path = Path(model).expanduser()
    if path.exists():
        return ModelFiles(path, path.absolute().name)
    repo, _, file = model.partition(":")
    if repo.startswith((".", "/", "~")) or repo.endswith(".gguf") or repo.count("/") > 1:
        raise InputError(f"There is no model at {model}.")
    folder = _snapshot(repo, file, offline=True)
    if folder is None or _lacks(folder, file):
        log.info("Fetching %s from the Hugging Face hub", model)
        folder = _snapshot(repo, file, offline=False)
    if folder is None or _lacks(folder, file):
        lacking = f": it has no {_lacks(folder, file)}" if folder else ""
        raise InputError(f"Can't use {repo} from the hub{lacking}.")
    return ModelFiles(folder / file, model, revision=folder.name)


def _lacks(folder: Path, file: str) -> str | None:
    return (None if (folder / file).is_file() else file) if file else missing_part(folder)


def _snapshot(repo: str, file: str, offline: bool) -> Path | None:
    from huggingface_hub import snapshot_download

    wanted = [file] if file else list(FILES)
    try:
        return Path(snapshot_download(repo, allow_patterns=wanted, local_files_only=offline))
    except Exception as error:  # the hub client passes on its HTTP library's errors as they are
        if offline:
            return None
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(
            f"The model {repo} is not a file or folder here, and the hub didn't supply it "
            f"({cause}). A gated model needs `hf auth login`."
        ) from error
