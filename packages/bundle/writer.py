"""Write a bundle as its states arrive, so that an interrupted run can go on where it stopped.

HDF5 can't survive a crash while it changes a file's structure. So the whole structure is written
first, with room for the states. After that only plain bytes change: the states, and last of all
the content digest, whose absence marks the file as unfinished.
"""

import math
import mmap
import os
from collections.abc import Buffer, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from wazn.packages.bundle import layout
from wazn.packages.bundle.checks import check_shape, check_structure
from wazn.packages.bundle.contents import Contents, write_structure
from wazn.packages.bundle.guard import note_as_sound
from wazn.packages.errors import InputError
from wazn.packages.runtime.publish import check_space
from wazn.packages.runtime.workspace import Workspace, open_workspace

_FILE, _PART, _HELD = "bundle.h5", "part-{}-{:09}", "held-{}"


class BundleWriter:
    """Takes any behaviour, and then the states of consecutive rows."""

    def __init__(self, contents: Contents, workspace: Workspace) -> None:
        self._contents, self._workspace = contents, workspace
        self._path = workspace.folder / _FILE
        self._entries: dict[str, int] = {}
        self._offsets: dict[str, int] = {}
        self.rows_written = self._byte_sum = 0
        self._resume()

    def behaviour_written(self, part: str) -> int:
        """How many entries of a part of the behaviour are stored, up to any that are damaged."""
        if part not in self._entries:
            entries = 0
            while count := _length(self._workspace.recall(_PART.format(part, entries)) or {}):
                entries += count
            self._entries[part] = entries
        return self._entries[part]

    def append_behaviour(self, part: str, arrays: Mapping[str, NDArray[Any]]) -> int:
        """Store the next entries of some datasets of /behaviour, and count them."""
        start, count = self.behaviour_written(part), _length(arrays)
        self._workspace.keep(_PART.format(part, start), dict(arrays))
        self._entries[part] += count
        return count

    def hold(self, start: int, states: Mapping[Any, NDArray[np.floating[Any]]]) -> None:
        """Keep the rows from `start` on for `append_held`, as the file awaits all the behaviour."""
        self._workspace.keep(_HELD.format(start), dict(states))

    def append_held(self) -> None:
        """Store as many of the next rows as are held."""
        while states := self._workspace.recall(name := _HELD.format(self.rows_written)):
            self.append(states)
            (self._workspace.folder / f"{name}.npz").unlink()

    def append(self, states: Mapping[Any, NDArray[np.floating[Any]]]) -> int:
        """Store the next rows, a [layer, row, width] array for each view, and count them."""
        contents, start = self._contents, self.rows_written
        kind = np.dtype(contents.dtype)
        self._lay_out()
        with self._path.open("r+b") as file:
            for view in contents.views:
                with np.errstate(over="ignore"):
                    block = np.ascontiguousarray(states[view], kind)
                if block.shape[::2] != contents.shape_at(view)[::2]:  # it would spill into another
                    raise RuntimeError(f"States of the shape {block.shape} don't fit {view}.")
                if not np.isfinite(block).all():
                    layer, row, _ = np.argwhere(~np.isfinite(block))[0].tolist()
                    item = list(contents.rows).index(contents.stored_rows[start + row]) + 1
                    raise InputError(
                        f"The state of item {item} at layer {layer} is NaN or infinite in "
                        f"{kind.name}."
                    )
                for layer, values in enumerate(block):
                    file.seek(self._place(view, layer, start))
                    file.write(values.data)
                self._byte_sum += _byte_sum(block)
            file.flush()
            os.fsync(file.fileno())
        self.rows_written += block.shape[1]
        counts = np.array([self.rows_written, self._byte_sum, *self._offsets.values()])
        self._workspace.keep("rows", {"counts": counts})
        return block.shape[1]

    def seal(self) -> None:
        """Put the content digest in, and publish the file."""
        if self.rows_written != self._contents.shape[1]:  # HDF5 would read the rest as zeros
            raise RuntimeError(
                f"Only {self.rows_written} of {self._contents.shape[1]} rows were written."
            )
        self._lay_out()  # a shard may have no row
        with h5py.File(self._path, "r", locking=False) as file:
            stated, digest = file.attrs["content_digest"].encode(), layout.content_digest(file)
        with self._path.open("r+b") as raw, mmap.mmap(raw.fileno(), 0) as mapped:
            at = mapped.find(stated)
            mapped[at : at + len(stated)] = digest.encode()
            mapped.flush()
        with h5py.File(self._path, "r", locking=False) as file:
            check_structure(file)
        self._workspace.publish(_FILE)

    def _lay_out(self) -> None:
        """Make the file, and find where each view's states begin, unless that is done."""
        if self._offsets:
            return
        parts = sorted(self._workspace.folder.glob("part-*.npz"))
        # Through a Python file, so that a full disk is a plain OSError.
        with (
            self._workspace.whole(_FILE) as draft,
            draft.open("w+b") as raw,
            h5py.File(raw, "w") as file,
        ):
            write_structure(file, self._contents, parts)
            for view in self._contents.views:  # one with no rows has no offset
                self._offsets[view] = file["states"][view].id.get_offset() or 0
        self._byte_sum = self._sum_of_file()

    def _resume(self) -> None:
        """Go on with an earlier run's file, if its bytes still add up to what that run noted."""
        if not (noted := self._workspace.recall("rows")):
            return
        self.rows_written, self._byte_sum, *offsets = noted["counts"].tolist()
        self._offsets = dict(zip(self._contents.views, offsets, strict=True))
        if not self._path.exists() or self._sum_of_file() != self._byte_sum:
            self._workspace.discard(_FILE)
            self.rows_written, self._offsets = 0, {}

    def _place(self, view: str, layer: int, row: int) -> int:
        """The offset in the file of one state."""
        _, rows, width = self._contents.shape
        state_bytes = width * np.dtype(self._contents.dtype).itemsize
        return self._offsets[view] + (layer * rows + row) * state_bytes

    def _sum_of_file(self) -> int:
        """Of its length and its bytes, but for the rows yet to be written."""
        gaps = sorted(
            (self._place(view, layer, self.rows_written), self._place(view, layer + 1, 0))
            for view in self._contents.views
            for layer in range(self._contents.shape_at(view)[0])
        )
        total = size = self._path.stat().st_size
        with self._path.open("rb") as file:
            for start, end in [*gaps, (size, size)]:
                while piece := file.read(min(max(start - file.tell(), 0), 1 << 24)):
                    total += _byte_sum(piece)
                file.seek(end)
        return total


def _length(arrays: Mapping[str, NDArray[Any]]) -> int:
    return len(next(iter(arrays.values()), ()))


def _byte_sum(data: Buffer) -> int:
    """A checksum that doesn't depend on the order in which a file's parts are written."""
    return int(np.frombuffer(data, np.uint8).sum(dtype=np.uint64))


@contextmanager
def write_bundle(output: Path, contents: Contents, extra_bytes: int = 0) -> Iterator[BundleWriter]:
    """Yield a writer, which may already hold rows from an interrupted run of the same job.

    Once every row has been appended, the bundle is sealed and published. `extra_bytes` is the
    room that the behaviour will need.
    """
    if contents.views:
        check_shape((contents.layers, max(contents.rows) + 1, contents.width), "The states")
    for name, cells in contents.items.columns.items():
        if name in ("", ".", "row") or "/" in name or "\0" in name + "".join(cells):
            raise InputError(
                f"{contents.items.source}: rename the column {name!r}. A name can't be empty or "
                "`row` or hold a '/', and no text may hold a NUL."
            )
    size = np.dtype(contents.dtype).itemsize * sum(
        math.prod(contents.shape_at(view)) for view in contents.views
    )
    size += sum(2 * len(cell) + 48 for cells in contents.items.columns.values() for cell in cells)
    with open_workspace(output, contents.fingerprint()) as workspace:
        check_space(output, size + 2 * extra_bytes, workspace.size())
        writer = BundleWriter(contents, workspace)
        yield writer
        writer.seal()
    note_as_sound(output)
