"""The files that make up a model on the disk, and the digests that pin them."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wazn.packages.errors import InputError
from wazn.packages.runtime.remembering import remembered
from wazn.packages.tables.files import read_text

CONFIG, TOKENIZER_CONFIG = "config.json", "tokenizer_config.json"
_VOCABULARIES = ("tokenizer.json", "vocab.txt", "tokenizer.model")
"""In order of preference. The last is SentencePiece's."""
SETTINGS = (
    CONFIG,
    "generation_config.json",
    TOKENIZER_CONFIG,
    "chat_template.jinja",
    "tokenizer.json",
    "vocab.txt",
)
"""All that a conversion or a trainer reads, apart from the weights and a tokenizer.model."""
PICKLED = "pytorch_model.bin"
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", PICKLED, f"{PICKLED}.index.json")
"""In transformers' order of preference. An index names the files that hold the weights."""
_PART = re.compile(r"(?P<stem>.+)-\d{5}-of-(?P<count>(?!0{5})\d{5})\.gguf")


@dataclass(frozen=True)
class ModelFiles:
    """A transformers folder, or a GGUF's first part. `name` is fit for a bundle: it has no path."""

    path: Path
    name: str
    revision: str | None = None
    original_sha256: str | None = None
    """Of the GGUF that this one is a copy of, at another precision."""

    @property
    def parts(self) -> list[Path]:
        """A GGUF's files, in order. Most GGUFs have one."""
        return [self.path.with_name(name) for name in part_names(self.path.name)]

    @property
    def sha256(self) -> str:
        """Of a GGUF's parts laid end to end."""
        return _sha256(*self.parts)


def _sha256(*files: Path) -> str:
    """Of files laid end to end."""

    def read() -> bytes:
        digest = hashlib.sha256()
        for file in files:
            with file.open("rb") as stream:
                hashlib.file_digest(stream, lambda: digest)
        return digest.digest()

    return remembered("sha256", files, read).hex()


def part_names(file: str) -> list[str]:
    """The names of all the parts of the GGUF that `file` belongs to, as llama.cpp seeks them."""
    if not (part := _PART.fullmatch(file)):
        return [file]
    numbers = range(1, int(part["count"]) + 1)
    return [f"{part['stem']}-{number:05}-of-{part['count']}.gguf" for number in numbers]


def read_settings(path: Path) -> dict[str, Any]:
    """One of a model's JSON files; empty if it is absent."""
    try:
        settings = json.loads(read_text(path)) if path.is_file() else {}
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a JSON object: {error}.") from error
    if not isinstance(settings, dict):
        raise InputError(f"{path} is not a JSON object.")
    return settings


def is_bidirectional_decoder(config: Mapping[str, Any]) -> bool:
    """Whether a decoder has been set to let each token see the later ones, as embedders are."""
    return config.get("is_causal") is False or bool(config.get("use_bidirectional_attention"))


def vocabulary_entry(has: Callable[[str], bool]) -> str:
    """The file that the tokenizer is read from, given which files a model has."""
    return next(filter(has, _VOCABULARIES), _VOCABULARIES[0])


def vocabulary_file(folder: Path) -> Path:
    """The file of a model's folder that the tokenizer is read from."""
    return folder / vocabulary_entry(lambda name: (folder / name).is_file())


def weights_entry(has: Callable[[str], bool]) -> str | None:
    """The file that holds or indexes the weights, given which files a model has."""
    return next(filter(has, _WEIGHTS), None)


def weight_files(folder: Path, entry: str | None = None) -> list[str]:
    """The names of the files that hold the weights, whether or not they are there yet."""
    entry = entry or weights_entry(lambda name: (folder / name).is_file())
    if entry is None or not entry.endswith(".json"):
        return [entry] if entry else []
    homes = read_settings(folder / entry).get("weight_map")
    names = list(homes.values()) if isinstance(homes, dict) else []
    if not names or not all(isinstance(name, str) and Path(name).name == name for name in names):
        raise InputError(f"{folder / entry} needs a weight_map that names files of its own folder.")
    return sorted(set(names))


def missing_file(has: Callable[[str], bool]) -> str | None:
    """What a transformers model lacks of its config, weights and vocabulary."""
    if not has(CONFIG):
        return CONFIG
    if not weights_entry(has):
        return f"{_WEIGHTS[0]} or {PICKLED}"
    return None if any(map(has, _VOCABULARIES)) else " or ".join(_VOCABULARIES)


def missing_from_folder(folder: Path) -> str | None:
    """The first file that a transformers folder needs and lacks."""
    return missing_file(lambda name: (folder / name).is_file()) or next(
        (name for name in weight_files(folder) if not (folder / name).is_file()), None
    )


def folder_digest(folder: Path) -> str:
    """One SHA-256 for all the files of a model's folder that matter.

    Signed LoRA plans hold this digest, so the files that it covers must stay the same.
    """
    files = {folder / name for name in (*SETTINGS, _WEIGHTS[1], *weight_files(folder))}
    files |= {vocabulary_file(folder), *folder.glob("model*.safetensors")}
    listing = (f"{file.name} {_sha256(file)}\n" for file in sorted(files) if file.is_file())
    return hashlib.sha256("".join(listing).encode()).hexdigest()
