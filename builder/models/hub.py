"""Find a model's files, on the disk or on the Hugging Face hub."""

import json
import logging
import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from wazn.builder.models import files
from wazn.builder.models.files import CONFIG, TOKENIZER_CONFIG, ModelFiles, part_names
from wazn.builder.models.hub_errors import explained
from wazn.builder.models.hub_requests import hub_download, hub_request
from wazn.packages.errors import InputError, first_few

log = logging.getLogger(__name__)

Check = Callable[[Path, str, str], object]
"""Raises if a model is of no use, given a folder with its config.json, its name, and the name of
the file that holds or indexes its weights."""


@dataclass(frozen=True)
class HubName:
    """`REPO[@REVISION][:FILE]`. An empty revision is the main branch."""

    repo: str
    revision: str
    file: str

    @classmethod
    def parse(cls, model: str) -> HubName:
        versioned, _, file = model.partition(":")
        repo, _, revision = versioned.partition("@")
        if not revision and ".gguf@" in file:
            file, _, revision = file.rpartition("@")
        return cls(repo, revision, file)

    def in_cache(self, file: str) -> object:
        """A path; a mark that the hub has no such file; or None if the cache can't say."""
        from huggingface_hub import try_to_load_from_cache

        return try_to_load_from_cache(self.repo, file, revision=self.revision or None)

    def list_files(self) -> set[str]:
        """Ask the hub which files the repository has."""
        from huggingface_hub import constants

        # The client's own `model_info` never tries again.
        url = f"{constants.ENDPOINT}/api/models/{self.repo}"
        if self.revision:
            url += f"/revision/{quote(self.revision, safe='')}"
        with hub_request(url) as response:
            siblings = json.loads(response.read()).get("siblings") or []
        return {sibling["rfilename"] for sibling in siblings}


def is_local(model: str) -> bool:
    """Whether a model's name is a path, or can only be meant as one."""
    repo = HubName.parse(model).repo
    names_a_file = model.partition(":")[0].endswith(".gguf")
    like_a_path = repo.startswith((".", "/", "~")) or repo.count("/") > 1
    return names_a_file or like_a_path or os.path.exists(model)


def short_name(model: str) -> str:
    """A model's name without its owner, folders or suffix, as the stem of a file's name."""
    name = HubName(model, "", "") if is_local(model) else HubName.parse(model)
    stem = re.split(r"[/\\]", (name.file or name.repo).rstrip("/\\"))[-1]
    stem = re.sub(r"(-\d{5}-of-\d{5})?\.gguf$", "", stem)
    return f"{stem}-{name.revision.replace('/', '-')}" if name.revision else stem


def locate_model(model: str, commit: str | None = None, check: Check | None = None) -> ModelFiles:
    """A path or `REPO[@REVISION][:FILE]`. The network is used only if the hub's cache lacks it.

    `commit` overrides the name's revision. `check` sees a model before its weights are fetched.
    """
    if is_local(model):
        return _local(model)
    name = HubName.parse(model)
    name = HubName(name.repo, commit or name.revision, name.file)
    with explained(name.repo, name.revision):
        if not (snapshot := _cached(name)):
            log.info("Fetching %s from the Hugging Face hub", model)
            snapshot = _fetch(name, model, check)
    return ModelFiles(snapshot / part_names(name.file)[0], model, revision=snapshot.name)


def _local(model: str) -> ModelFiles:
    if not (path := Path(os.path.abspath(os.path.expanduser(model)))).exists():
        raise InputError(f"There is no model at {model}.")
    if path.is_dir():
        if missing := files.missing_from_folder(path):
            present = [file.name for file in path.iterdir()]
            raise _lacking(model, missing, present, os.path.join(model, "FILE"))
        return ModelFiles(path, path.name)
    parts = ModelFiles(path, path.name).parts
    if absent := [part.name for part in parts if not part.is_file()]:
        raise InputError(
            f"{model} is one of a model's {len(parts)} parts, and its folder lacks "
            f"{first_few(absent)}."
        )
    return ModelFiles(parts[0], parts[0].name)


def _cached(name: HubName) -> Path | None:
    """The model's folder in the hub's cache, if all that we need is there."""
    needed = part_names(name.file or CONFIG)
    if not all(isinstance(name.in_cache(file), str) for file in needed):
        return None
    snapshot = _snapshot_of(str(name.in_cache(needed[0])), needed[0])
    # Other programs leave parts of a model in this cache. Without the tokenizer's settings, a
    # cased model would be taken for an uncased one.
    if name.file or (name.in_cache(TOKENIZER_CONFIG) and not files.missing_from_folder(snapshot)):
        return snapshot
    return None


def _fetch(name: HubName, model: str, check: Check | None) -> Path:
    from huggingface_hub.errors import RemoteEntryNotFoundError

    offered = name.list_files()
    first, *further_parts = needed = part_names(name.file or CONFIG)
    if missing := (
        first_few(file for file in needed if file not in offered)
        if name.file
        else files.missing_file(offered.__contains__)
    ):
        repository = f"{name.repo}@{name.revision}" if name.revision else name.repo
        raise _lacking(repository, missing, offered, f"{repository}:FILE")
    snapshot = _snapshot_of(hub_download(name.repo, first, name.revision), first)

    def download(*wanted: str) -> None:
        for file in wanted:  # all from one commit, even if the branch moves meanwhile
            hub_download(name.repo, file, snapshot.name)

    if name.file:
        download(*further_parts)
        return snapshot
    weights = str(files.weights_entry(offered.__contains__))
    if check:
        check(snapshot, model, weights)
    download(*(file for file in files.SETTINGS if file in offered))
    download(files.vocabulary_entry(offered.__contains__), weights)
    download(*files.weight_files(snapshot, weights))
    with suppress(RemoteEntryNotFoundError):  # the cache then remembers that there is none
        download(TOKENIZER_CONFIG)
    return snapshot


def _snapshot_of(cached_file: str, name_in_repository: str) -> Path:
    return Path(cached_file).parents[name_in_repository.count("/")]


def _lacking(place: str, missing: str, present: Collection[str], usage: str) -> InputError:
    """Say what is missing, and list the GGUF files that could be meant."""
    ggufs = sorted({part_names(file)[0] for file in present if file.endswith(".gguf")})
    choice = "".join(f"\n  {file}" for file in ggufs)
    advice = f" Name one of its GGUF files, as {usage}:{choice}" if ggufs else ""
    return InputError(f"Can't use {place}: it has no {missing}.{advice}")
