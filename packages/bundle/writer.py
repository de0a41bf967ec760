"""Write a bundle as its states arrive, so that an interrupted run can go on where it stopped.

HDF5 can't survive a crash while it changes a file's structure. So the whole structure is written
first, with room for the states. After that only plain bytes change: the states, and last of all
the content digest, whose absence marks the file as unfinished.
"""

import math
import mmap
import os
from collections.abc import Iterator, Mapping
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

_FILE, _HELD = "bundle.h5", "held-{}.npz"


class BundleWriter:
    """Takes any behaviour, and then the states of consecutive rows."""

    def __init__(self, contents: Contents, workspace: Workspace) -> None:
        self._contents, self._workspace = contents, workspace
        self._path = workspace.folder / _FILE
        self._offsets: dict[str, int] = {}
        self.rows_written = workspace.recall("rows")

    def behaviour_written(self, part: str) -> int:
        """How many entries of a part of the behaviour are stored."""
        return self._workspace.recall(part)

    def append_behaviour(self, part: str, arrays: Mapping[str, NDArray[Any]]) -> int:
        """Store the next entries of some datasets of /behaviour, and count them."""
        start, count = self.behaviour_written(part), len(next(iter(arrays.values())))
        with self._workspace.whole(f"part-{part}-{start:09}.npz") as draft:
            np.savez(draft, allow_pickle=False, **arrays)
        self._workspace.note(part, start + count)
        return count

    def hold(self, start: int, states: Mapping[Any, NDArray[np.floating[Any]]]) -> None:
        """Keep the rows from `start` on for `append_held`, as the file awaits all the behaviour."""
        with self._workspace.whole(_HELD.format(start)) as draft:
            np.savez(draft, allow_pickle=False, **states)

    def append_held(self) -> None:
        """Store as many of the next rows as are held."""
        while (path := self._workspace.folder / _HELD.format(self.rows_written)).exists():
            with np.load(path) as states:
                self.append(states)
            path.unlink()

    def append(self, states: Mapping[Any, NDArray[np.floating[Any]]]) -> int:
        """Store the next rows, a [layer, row, width] array for each view, and count them."""
        contents, start = self._contents, self.rows_written
        rows, kind = contents.shape[1], np.dtype(contents.dtype)
        offsets = self._lay_out()
        with self._path.open("r+b") as file:
            for view in contents.views:
                with np.errstate(over="ignore"):
                    block = np.ascontiguousarray(states[view], kind)
                if block.shape[::2] != contents.shape_at(view)[::2]:  # it would spill into another
                    raise RuntimeError(f"States of the shape {block.shape} don't fit {view}.")
                if not np.isfinite(block).all():
                    layer, row, _ = np.argwhere(~np.isfinite(block))[0]
                    item = list(contents.rows).index(contents.stored_rows[start + row]) + 1
                    raise InputError(
                        f"The state of item {item} at layer {layer} is NaN or infinite in "
                        f"{kind.name}."
                    )
                for layer, values in enumerate(block):
                    file.seek(
                        offsets[view] + (layer * rows + start) * contents.width * kind.itemsize
                    )
                    file.write(values.data)
            file.flush()
            os.fsync(file.fileno())
        self.rows_written += block.shape[1]
        self._workspace.note("rows", self.rows_written)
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

    def _lay_out(self) -> dict[str, int]:
        """Where each view's states begin, in a file that is made first if need be."""
        if not self._path.exists():
            # Through a Python file, so that a full disk is a plain OSError.
            with (
                self._workspace.whole(_FILE) as draft,
                draft.open("w+b") as raw,
                h5py.File(raw, "w") as file,
            ):
                write_structure(
                    file, self._contents, sorted(self._workspace.folder.glob("part-*.npz"))
                )
        if not self._offsets:
            with h5py.File(self._path, "r", locking=False) as file:
                self._offsets = {v: file["states"][v].id.get_offset() for v in self._contents.views}
        return self._offsets


@contextmanager
def write_bundle(output: Path, contents: Contents, extra_bytes: int = 0) -> Iterator[BundleWriter]:
    """Yield a writer, which may already hold rows from an interrupted run of the same job.

    Once every row has been appended, the bundle is sealed and published. `extra_bytes` is the
    room that the behaviour will need.
    """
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
