"""Get the files that hold a model's tokenizer, and none of its weights."""

import io
import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from wazn.builder.models.files import TOKENIZER_CONFIG, part_names, vocabulary_entry
from wazn.builder.models.header import Header, read_header
from wazn.builder.models.hub import HubName, is_local, locate_model
from wazn.builder.models.hub_errors import explained
from wazn.builder.models.hub_requests import hub_download, hub_request
from wazn.packages.errors import InputError, first_few

log = logging.getLogger(__name__)


def find_vocabulary(model: str) -> tuple[str, Path | Header]:
    """A model's name as a bundle gives it, with its tokenizer's folder or its GGUF's header."""
    if not is_local(model):
        name = HubName.parse(model)
        with explained(name.repo, name.revision):
            return model, _hub_header(name, model) if name.file else _hub_folder(name, model)
    if (folder := Path(os.path.abspath(os.path.expanduser(model)))).is_dir():
        _vocabulary_among({file.name for file in folder.iterdir()}, model)
        return folder.name, folder
    files = locate_model(model)
    with files.path.open("rb") as stream:
        return files.name, read_header(stream.read, model)


def _vocabulary_among(files: set[str], model: str) -> str:
    if (entry := vocabulary_entry(files.__contains__)) not in files:
        ggufs = sorted({part_names(file)[0] for file in files if file.endswith(".gguf")})
        advice = f" Name one of its GGUF files: {first_few(ggufs)}." if ggufs else ""
        raise InputError(f"{model} has no tokenizer.json, vocab.txt or tokenizer.model.{advice}")
    return entry


def _hub_folder(name: HubName, model: str) -> Path:
    from huggingface_hub.errors import RemoteEntryNotFoundError

    vocabulary = name.in_cache(vocabulary_entry(lambda f: isinstance(name.in_cache(f), str)))
    if isinstance(vocabulary, str) and name.in_cache(TOKENIZER_CONFIG):
        return Path(vocabulary).parent
    log.info("Fetching the tokenizer of %s from the Hugging Face hub", model)
    entry = _vocabulary_among(name.list_files(), model)
    folder = Path(hub_download(name.repo, entry, name.revision)).parent
    with suppress(RemoteEntryNotFoundError):  # the cache then remembers that there is none
        hub_download(name.repo, TOKENIZER_CONFIG, folder.name)
    return folder


def _hub_header(name: HubName, model: str) -> Header:
    """From the cache if the file is there. Otherwise the download stops where the header ends."""
    from huggingface_hub import hf_hub_url
    from huggingface_hub.errors import RemoteEntryNotFoundError

    first = part_names(name.file)[0]
    if isinstance(path := name.in_cache(first), str):
        with open(path, "rb") as stream:
            return read_header(stream.read, model)
    log.info("Reading the tokenizer of %s from the Hugging Face hub", model)
    url = hf_hub_url(name.repo, first, revision=name.revision or None)
    try:
        with hub_request(url) as response:
            return read_header(io.BufferedReader(_Download(response.iter_bytes())).read, model)
    except RemoteEntryNotFoundError as error:
        raise InputError(f"Can't use {name.repo}: it has no {first}.") from error


class _Download(io.RawIOBase):
    """A response's chunks as a file."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._left = chunks, b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._left = self._left or next(self._chunks, b"")
        given, self._left = self._left[: len(buffer)], self._left[len(buffer) :]
        buffer[: len(given)] = given
        return len(given)
