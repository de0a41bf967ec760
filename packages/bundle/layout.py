"""The format's names, its limits and its content digest (see docs/reference/bundle.md)."""

import hashlib
import json
import math
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np

FORMAT = "wazn-bundle"
SHARD_FORMAT = "wazn-shard"
VERSION = 2
"""Version 1 lacks the position `word-first` and the site `embed`, which has a single layer."""
STATELESS_VERSION = 3
"""It may have behaviour and no states. Other bundles keep version 2, for older readers."""
READABLE_VERSIONS = (1, 2, 3)
UNFINISHED = "unfinished".ljust(len("sha256:") + 64, ".")
"""Holds the content digest's place until the last state is written."""
REQUIRED_COLUMNS = ("id", "prompt", "split", "group")
MISSPELT_COLUMN = "misspelt_as"
"""What the model's tokens spell in place of the word; empty where they spell the word."""

MAX_ITEMS = 2_000_000
MAX_LAYERS = 512
MAX_WIDTH = 65_536
MAX_DATASETS = 10_000

_BLOCK = 1 << 20


def datasets(file: h5py.File) -> dict[str, h5py.Dataset]:
    """Every dataset by path, in the order of the paths' code points."""
    names: list[str] = []
    file.visit_links(names.append)
    opened = ((name, file[name]) for name in sorted(names))
    return {f"/{name}": found for name, found in opened if isinstance(found, h5py.Dataset)}


def content_digest(file: h5py.File) -> str:
    """SHA-256 over each dataset's path, type, shape and values, in constant memory."""
    digest = hashlib.sha256(f"{FORMAT} {file.attrs['format_version']}\n".encode())
    for path, dataset in datasets(file).items():
        is_text = h5py.check_string_dtype(dataset.dtype) is not None
        kind = "str" if is_text else dataset.dtype.name
        head = json.dumps([path, kind, dataset.shape], ensure_ascii=False, separators=(",", ":"))
        digest.update(f"{head}\n".encode())
        for block in _blocks(dataset):
            if is_text:
                digest.update(b"".join(len(s).to_bytes(8, "little") + s for s in block.flat))
            else:
                digest.update(np.ascontiguousarray(block, block.dtype.newbyteorder("<")).data)
    return f"sha256:{digest.hexdigest()}"


def _blocks(dataset: h5py.Dataset, at: tuple[int, ...] = ()) -> Iterator[Any]:
    """The values in C order, about a million at a time."""
    shape = dataset.shape[len(at) :]
    inner = math.prod(shape[1:])
    if not shape:
        yield np.asarray(dataset[()], dataset.dtype)
    elif inner > _BLOCK:
        for index in range(shape[0]):
            yield from _blocks(dataset, (*at, index))
    elif inner:
        for start in range(0, shape[0], step := _BLOCK // inner):
            yield dataset[(*at, slice(start, start + step))]
