"""Find a model's files, on the disk or on the Hugging Face hub."""

import hashlib
import json
import logging
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from wazn.packages.errors import InputError
from wazn.packages.runtime.digests import file_sha256
from wazn.packages.tables.files import read_text

log = logging.getLogger(__name__)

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
"""All that a conversion or a trainer reads."""


def missing_part(folder: Path) -> str | None:
    """The first file that the folder needs and lacks."""
    shards = read_settings(folder / "model.safetensors.index.json").get("weight_map", {})
    needed = ["config.json", *(sorted(set(shards.values())) or ["model.safetensors"])]
    if not (folder / "vocab.txt").is_file():
        needed.append("tokenizer.json")
    return next((name for name in needed if not (folder / name).is_file()), None)


def read_settings(path: Path) -> dict[str, Any]:
    """One of a model's JSON files; empty if it is absent."""
    try:
        return dict(json.loads(read_text(path))) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a JSON object: {error}.") from error


@dataclass(frozen=True)
class ModelFiles:
    """A GGUF file or a folder of safetensors. `name` is fit for a bundle: it has no path."""

    path: Path
    name: str
    revision: str | None = None

    @cached_property
    def sha256(self) -> str:
        """Of a GGUF file, read once however many bundles name it."""
        return file_sha256(self.path)


def folder_digest(folder: Path) -> str:
    """One SHA-256 for all the files of a model's folder that matter."""
    files = sorted({file for pattern in FILES for file in folder.glob(pattern)})
    listing = "".join(f"{file.name} {file_sha256(file)}\n" for file in files)
    return hashlib.sha256(listing.encode()).hexdigest()


def is_local(model: str) -> bool:
    """Whether a model's name is a path, or can only be meant as one."""
    repo = model.partition(":")[0]
    like_a_path = repo.startswith((".", "/", "~")) or repo.endswith(".gguf") or repo.count("/") > 1
    return like_a_path or os.path.exists(model)


def locate_model(model: str, revision: str | None = None) -> ModelFiles:
    """A path, `REPO` or `REPO:FILE`. The network is used only if the hub's cache lacks it."""
    if is_local(model):
        if not (path := Path(os.path.abspath(os.path.expanduser(model)))).exists():
            raise InputError(f"There is no model at {model}.")
        return ModelFiles(path, path.name)
    repo, _, file = model.partition(":")
    folder = _snapshot(repo, file, revision, offline=True)
    if folder is None or _lacks(folder, file):
        log.info("Fetching %s from the Hugging Face hub", model)
        folder = _snapshot(repo, file, revision, offline=False)
    if folder is None or _lacks(folder, file):
        lacking = f": it has no {_lacks(folder, file)}" if folder else ""
        raise InputError(f"Can't use {repo} from the hub{lacking}.")
    return ModelFiles(folder / file, model, revision=folder.name)


def _lacks(folder: Path, file: str) -> str | None:
    return (None if (folder / file).is_file() else file) if file else missing_part(folder)


def _snapshot(repo: str, file: str, revision: str | None, offline: bool) -> Path | None:
    from huggingface_hub import snapshot_download

    wanted = [file] if file else list(FILES)
    try:
        return Path(
            snapshot_download(
                repo, revision=revision, allow_patterns=wanted, local_files_only=offline
            )
        )
    except Exception as error:  # the hub client passes on its HTTP library's errors as they are
        if offline:
            return None
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(
            f"The model {repo} is not a file or folder here, and the hub didn't supply it "
            f"({cause}). A gated model needs `hf auth login`."
        ) from error
