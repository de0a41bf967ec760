"""What a bundle holds, and how that is laid out in a new file."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from wazn.packages.bundle import layout
from wazn.packages.bundle.views import View
from wazn.packages.tables.table import Table


@dataclass(frozen=True, order=True, slots=True)
class Tokens:
    """A prompt's token ids. The word, or else the last token, is `ids[span[0]:span[1]]`."""

    ids: tuple[int, ...]
    span: tuple[int, int]


@dataclass(frozen=True)
class Contents:
    """All of a bundle but its states and behaviour."""

    items: Table
    rows: Sequence[int]
    """Each item's row of states."""
    provenance: Mapping[str, Any]
    views: Sequence[str]
    """Each a `View`, or its name."""
    layers: int
    """The model's blocks. The embeddings are not counted."""
    width: int
    tokens: Sequence[Tokens] = ()
    dtype: str = "<f4"
    shard_rows: slice | None = None
    """In a shard, the only rows whose states it holds."""
    origin: Sequence[str] = ()
    """The digests of the files that its values are copied from."""
    version: int = layout.VERSION
    """A copy keeps the format of its original."""

    @classmethod
    def without_states(cls, items: Table, provenance: Mapping[str, Any]) -> Contents:
        """Of a bundle that holds only behaviour."""
        return cls(items, [0] * len(items), provenance, (), 0, 0, version=layout.STATELESS_VERSION)

    @cached_property
    def stored_rows(self) -> range:
        if not self.views:
            return range(0)
        return range(max(self.rows) + 1)[self.shard_rows or slice(None)]

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.layers, len(self.stored_rows), self.width

    def shape_at(self, view: str) -> tuple[int, int, int]:
        return View.parse(view).site.layers(self.layers), len(self.stored_rows), self.width

    def fingerprint(self) -> str:
        """Equal only for two runs of one job, since the provenance holds every input's digest."""
        parts = [self.provenance, self.views, self.shape, self.dtype, dict(self.items.columns)]
        parts += [str(self.version), *self.origin]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def write_structure(file: h5py.File, contents: Contents, behaviour: Sequence[Path]) -> None:
    """Write all but the values of the states, for which room is set aside."""
    file.attrs["content_digest"] = layout.UNFINISHED
    file.attrs["format"] = layout.SHARD_FORMAT if contents.shard_rows else layout.FORMAT
    file.attrs["format_version"] = contents.version
    file["provenance"] = json.dumps(
        contents.provenance, ensure_ascii=False, indent=1, sort_keys=True
    )
    for name, cells in contents.items.columns.items():
        file.create_dataset(f"items/{name}", data=list(cells), dtype=h5py.string_dtype())
    file["items/row"] = np.asarray(contents.rows, "<i8")
    if tokens := contents.tokens:
        file["tokens/ids"] = np.fromiter(chain.from_iterable(t.ids for t in tokens), "<i4")
        file["tokens/offsets"] = np.cumsum([0, *(len(t.ids) for t in tokens)], dtype="<i8")
        file["tokens/span"] = np.array([t.span for t in tokens], "<i4")
    _copy_behaviour(file, behaviour)
    for view in contents.views:
        allocated = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        allocated.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        file.create_dataset(
            f"states/{view}",
            contents.shape_at(view),
            contents.dtype,
            dcpl=allocated,
            fill_time="never",
        )


def _copy_behaviour(file: h5py.File, parts: Sequence[Path]) -> None:
    """Each file's name ends in the index of its first entry, so the last tells the length."""
    for part in reversed(parts):
        with np.load(part) as arrays:
            for name, values in arrays.items():
                is_text, start = values.dtype.kind == "U", int(part.stem[-9:])
                path, end = f"behaviour/{name}", start + len(values)
                if path not in file:
                    kind = h5py.string_dtype() if is_text else values.dtype
                    file.create_dataset(path, (end, *values.shape[1:]), kind)
                file[path][start:end] = values.tolist() if is_text else values
