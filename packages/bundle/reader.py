"""Read a bundle, a layer at a time."""

import json
import operator
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from wazn.packages.bundle import layout
from wazn.packages.bundle.checks import check_structure, is_shard
from wazn.packages.bundle.contents import Contents
from wazn.packages.bundle.guard import try_under_caps
from wazn.packages.bundle.shards import Shard
from wazn.packages.errors import InputError, first_few
from wazn.packages.splits import SPLITS, split_sha256
from wazn.packages.tables.table import Table

_BRIEF = ("/provenance", "/items/split", "/items/group")
"""All the text that an outline needs."""


class Bundle:
    """An open bundle. Get one from `open_bundle`."""

    def __init__(self, path: Path, file: h5py.File, brief: bool) -> None:
        check_structure(file)
        found = layout.datasets(file)
        self.path = path
        self.digest: str = file.attrs["content_digest"]
        """The content digest that the file states; `is_intact` recomputes it."""
        self.provenance: dict[str, Any] = json.loads(file["provenance"][()])
        if not isinstance(self.provenance, dict):
            raise InputError("/provenance is not a JSON object.")
        self.shard: Shard | None = None
        if is_shard(file):
            stated = self.provenance["shard"]
            self.shard = Shard.parse(f"{stated['index']}/{stated['count']}")
            self.first_row = operator.index(stated["first_row"])
        self.rows: NDArray[np.int64] = found.pop("/items/row")[()].astype(np.int64)
        """Each item's row in the states."""
        self._columns = [n.removeprefix("/items/") for n in found if n.startswith("/items/")]
        columns = {
            name: found[f"/items/{name}"].asstr("utf-8")[()].tolist()
            for name in self._columns
            if not brief or f"/items/{name}" in _BRIEF
        }
        self.items = Table(columns, str(path))
        if unknown := set(columns["split"]) - set(SPLITS):
            raise InputError(
                f"/items/split has {first_few(sorted(unknown))}, not {first_few(SPLITS)}."
            )
        self._file = file
        self._states = {n[len("/states/") :]: d for n, d in found.items() if n[:8] == "/states/"}
        self.views = tuple(self._states)
        """The `position/site` pairs that were captured."""
        self.layers, self.row_count, self.width = map(int, self._states[self.views[0]].shape)

    def stated(self, *keys: str) -> Any:
        """A value from the provenance, such as `stated("model", "name")`; None if absent."""
        value: Any = self.provenance
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def sources(self) -> list[dict[str, Any]]:
        """The data file and lexicons that the words came from, each with its licence."""
        lexicons = self.stated("lexicons")
        listed = [self.stated("data"), *(lexicons if isinstance(lexicons, list) else [])]
        return [source for source in listed if isinstance(source, dict)]

    def view(self, position: str | None = None, site: str | None = None) -> str:
        """The captured view that fits; unless told, `word-last` and `mlp` are preferred."""
        fitting = [
            view
            for view in self.views
            if position in (None, view.split("/")[0]) and site in (None, view.split("/")[1])
        ]
        if not fitting:
            raise InputError(
                f"{self.path} has no /states/{position or '*'}/{site or '*'}. "
                f"It has {first_few(self.views)}."
            )
        return max(fitting, key=lambda view: (view.endswith("/mlp"), "word-last/" in view))

    def deduplicated_states(self, view: str, layer: int) -> NDArray[np.float32]:
        """One layer as it is stored, [row, width]. These rows are NOT in the items' order."""
        with _naming(self.path):
            states = self._states[view][layer].astype(np.float32, copy=False)
            if not np.isfinite(states).all():
                raise InputError(f"/states/{view} has NaN or infinite values in layer {layer}.")
        return states

    def has(self, path: str) -> bool:
        """Whether there is a dataset or group at a path such as `behaviour`."""
        return path in self._file

    def names(self, group: str) -> list[str]:
        """The members of a group; none if it is absent."""
        return sorted(self._file.get(group, ()))

    def shape(self, path: str) -> tuple[int, ...]:
        """The shape of a dataset that has at least one axis."""
        if not (shape := getattr(self._file.get(path), "shape", None)):
            raise InputError(f"Can't use {self.path}: /{path} is not an array.")
        return shape

    def array(self, path: str, rows: slice | tuple[slice, ...] = slice(None)) -> NDArray[Any]:
        """A dataset's values, or some of them."""
        with _naming(self.path):
            if path not in self._file:
                raise InputError(f"/{path} is missing.")
            dataset = self._file[path]
            if h5py.check_string_dtype(dataset.dtype):
                return np.array(dataset.asstr("utf-8")[rows].tolist())
            if not np.isfinite(values := dataset[rows]).all():
                raise InputError(f"/{path} has NaN or infinite values.")
        return values

    def is_intact(self) -> bool:
        """Whether the values still have the digest that the file states."""
        with _naming(self.path):
            return layout.content_digest(self._file) == self.digest

    def outline(self) -> dict[str, Any]:
        """Its format, shape and counts."""
        return {
            "format": layout.SHARD_FORMAT if self.shard else layout.FORMAT,
            "format_version": layout.VERSION,
            "content_digest": self.digest,
            "items": len(self.items),
            "rows": self.row_count,
            "layers": self.layers,
            "width": self.width,
            "dtype": self._states[self.views[0]].dtype.name,
            "states": list(self.views),
            "columns": self._columns,
            "splits": {split: self.items["split"].count(split) for split in SPLITS},
            "groups": len(set(self.items["group"])),
        }

    def summary(self) -> dict[str, Any]:
        """What `wazn info --json` prints."""
        return {
            **self.outline(),
            "split_sha256": split_sha256(self.items),
            "sources": self.sources(),
            "provenance": self.provenance,
        }


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """h5py reports damage through many built-in exceptions, none of which names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Can't use {path}: {error}") from error
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        RuntimeError,
        OverflowError,
        SystemError,
    ) as error:
        raise InputError(f"Can't use {path}: it is damaged or not a bundle ({error}).") from error


def _read_text(path: Path, brief: bool) -> None:
    """All that HDF5 has to parse; numbers are plain bytes."""
    with h5py.File(path, "r", locking=False) as file:
        check_structure(file)
        for name, dataset in layout.datasets(file).items():
            if dataset.dtype.kind == "O" and (not brief or name in _BRIEF):
                dataset[()]


@contextmanager
def open_bundle(
    path: str | Path, verify: bool = False, shards: bool = False, brief: bool = False
) -> Iterator[Bundle]:
    """Open a bundle and check its structure; with `verify`, its content digest too.

    A shard is refused, unless `shards` is set. With `brief`, which is quicker, the items have
    only their split and group.
    """
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no bundle at {path}.")
    with ExitStack() as stack:
        with _naming(path):
            try_under_caps(partial(_read_text, path, brief), path.stat().st_size)
            # A bundle never changes once published, and locks fail on network file systems.
            bundle = Bundle(path, stack.enter_context(h5py.File(path, "r", locking=False)), brief)
        if bundle.shard and not shards:
            raise InputError(
                f"{path} is only shard {bundle.shard.index} of {bundle.shard.count}. "
                "Join the shards with `wazn merge`."
            )
        if verify and not bundle.is_intact():
            raise InputError(f"{path} has been altered: its values don't match its content digest.")
        yield bundle


def is_written(output: Path, contents: Contents) -> bool:
    """Whether `output` is the finished result of this very job."""
    if not h5py.is_hdf5(output):
        return False
    with open_bundle(output, shards=True) as bundle:
        same = bundle.provenance == json.loads(json.dumps(contents.provenance))
        return same and all(
            bundle.items.get(n) == list(c) for n, c in contents.items.columns.items()
        )
