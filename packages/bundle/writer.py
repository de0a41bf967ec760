"""Write a bundle as its states arrive."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from wazn.packages.bundle import layout
from wazn.packages.bundle.checks import check_shape, check_structure
from wazn.packages.errors import InputError
from wazn.packages.publish import check_space, published
from wazn.packages.table import Table


@dataclass(frozen=True, order=True, slots=True)
class Tokens:
    """A prompt's token ids. The word is `ids[span[0]:span[1]]`; (0, 0) if none was located."""

    ids: tuple[int, ...]
    span: tuple[int, int]


class BundleWriter:
    """Takes the states of consecutive rows."""

    def __init__(self, file: h5py.File, shape: tuple[int, int, int], views: Sequence[str]) -> None:
        self._states = {v: file.create_dataset(f"states/{v}", shape, "<f4") for v in views}
        self._file = file
        self.rows_written = 0

    def append(self, states: Mapping[str, NDArray[np.floating]]) -> int:
        """Store the next rows, a [layer, row, width] array for each view, and count them."""
        for view, dataset in self._states.items():
            with np.errstate(over="ignore"):
                block = np.asarray(states[view], np.float32)
            if not np.isfinite(block).all():
                layer, row, _ = np.argwhere(~np.isfinite(block))[0]
                item = np.argmax(self._file["items/row"][()] == self.rows_written + row)
                raise InputError(
                    f"The state of item {item + 1} at layer {layer} is NaN or infinite in float32."
                )
            dataset[:, self.rows_written : self.rows_written + block.shape[1]] = block
        self.rows_written += block.shape[1]
        return block.shape[1]


@contextmanager
def write_bundle(
    output: Path,
    items: Table,
    rows: Sequence[int],
    provenance: Mapping[str, Any],
    *,
    views: Sequence[str],
    layers: int,
    width: int,
    tokens: Sequence[Tokens] = (),
) -> Iterator[BundleWriter]:
    """Yield a writer; once every row has been appended, seal the file and publish it.

    `rows` maps each item to its row of states, and `views` lists `position/site` pairs.
    """
    shape = (layers, max(rows) + 1, width)
    check_shape(shape, "The states")
    for name, cells in items.columns.items():
        if not name or name == "." or "/" in name or "\0" in name + "".join(cells):
            raise InputError(f"{items.source}: the column {name!r} has a '/', a NUL or no name.")
    # HDF5 1.10 is the oldest library that has to read the file.
    with (
        published(output) as draft,
        h5py.File(draft, "w", libver=("v108", "v110"), locking=False) as file,
    ):
        check_space(draft, 4 * len(views) * layers * shape[1] * width)
        file["provenance"] = json.dumps(provenance, ensure_ascii=False, indent=1, sort_keys=True)
        for name, cells in items.columns.items():
            file.create_dataset(f"items/{name}", data=list(cells), dtype=h5py.string_dtype())
        file["items/row"] = np.asarray(rows, "<i8")
        if tokens:
            file["tokens/ids"] = np.fromiter(chain.from_iterable(t.ids for t in tokens), "<i4")
            file["tokens/offsets"] = np.cumsum([0, *(len(t.ids) for t in tokens)], dtype="<i8")
            file["tokens/span"] = np.array([t.span for t in tokens], "<i4")
        writer = BundleWriter(file, shape, views)
        yield writer
        if writer.rows_written != shape[1]:  # HDF5 would read the rest as zeros
            raise RuntimeError(f"Only {writer.rows_written} of {shape[1]} rows were written.")
        file.attrs["format"] = layout.FORMAT
        file.attrs["format_version"] = layout.VERSION
        file.attrs["content_digest"] = layout.content_digest(file)
        check_structure(file)
