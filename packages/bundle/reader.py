"""Read a bundle, a layer at a time."""

import json
import operator
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import h5py
import numpy as np
from numpy.typing import NDArray

from wazn.packages.bundle import layout
from wazn.packages.bundle.checks import check_structure, is_shard
from wazn.packages.bundle.guard import naming
from wazn.packages.bundle.notebook import html_outline, items_frame
from wazn.packages.bundle.shards import Shard
from wazn.packages.bundle.views import BLOCK_SITES, View, preferred_view
from wazn.packages.errors import InputError, first_few
from wazn.packages.splits import SPLITS, split_sha256
from wazn.packages.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd

BRIEF_TEXT = ("/provenance", "/items/split", "/items/group")
"""All the text that an outline needs."""


class Bundle:
    """An open bundle. Get one from `load_bundle`."""

    def __init__(self, path: Path, file: h5py.File, brief: bool) -> None:
        found = check_structure(file)
        self.path = path
        self.version = int(file.attrs["format_version"])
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
            if not brief or f"/items/{name}" in BRIEF_TEXT
        }
        self.items = Table(columns, str(path))
        if unknown := set(columns["split"]) - set(SPLITS):
            raise InputError(
                f"/items/split has {first_few(sorted(unknown))}, not {first_few(SPLITS)}."
            )
        self._file = file
        states = {n[len("/states/") :]: d for n, d in found.items() if n.startswith("/states/")}
        self.views = tuple(map(View.parse, states))
        """The pairs of a position and a site that were captured."""
        self.block_sites = tuple(s for s in BLOCK_SITES if any(v.site is s for v in self.views))
        """Those of `attn` and `mlp` that it has. Not every model has the first."""
        shapes: list[tuple[int, int, int]] = [dataset.shape for dataset in states.values()]
        self.layers, self.row_count, self.width = max(shapes, default=(0, 0, 0))
        self._dtype: str = states[self.views[0]].dtype.name if states else ""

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

    def view(self, position: str | None = None, site: str | None = None) -> View:
        """The captured view that fits; unless told, `word-last` and `mlp` are preferred."""
        if view := preferred_view(self.views, position, site):
            return view
        if not self.views:
            raise InputError(f"{self.path} holds scores, and no states. `wazn build` gives those.")
        raise InputError(
            f"{self.path} has no /states/{position or '*'}/{site or '*'}. "
            f"It has {first_few(self.views, 12)}."
        )

    def layers_at(self, view: str) -> int:
        """How many layers a view has: one for the embeddings, and otherwise `layers`."""
        return self.shape(f"states/{view}")[0]

    def to_frame(self) -> pd.DataFrame:
        """A pandas DataFrame with a row for each item, in the order of `states`."""
        return items_frame(self.items)

    def states(
        self, layer: int, position: str | None = None, site: str | None = None
    ) -> NDArray[np.float32]:
        """One layer's states as [item, width], in the order of the rows of `to_frame()`.

        Layer 0 is the first block and -1 the last. The embeddings are `states(0, site="embed")`.
        """
        return self.deduplicated_states(self.view(position, site), layer)[self.rows]

    def deduplicated_states(self, view: str, layer: int) -> NDArray[np.float32]:
        """One layer as it is stored, [row, width]. These rows are NOT in the items' order."""
        count = self.layers_at(view)
        with self._reading() as file:
            if not isinstance(layer, int | np.integer) or not -count <= layer < count:
                raise InputError(f"{view} has the layers 0 to {count - 1}, and no layer {layer!r}.")
            states = file["states"][view][layer].astype(np.float32, copy=False)
            if not np.isfinite(states).all():
                raise InputError(f"/states/{view} has NaN or infinite values in layer {layer}.")
        return states

    def has(self, path: str) -> bool:
        """Whether there is a dataset or group at a path such as `behaviour`."""
        with self._reading() as file:
            return path in file

    def names(self, group: str) -> list[str]:
        """The members of a group; none if it is absent."""
        with self._reading() as file:
            return sorted(file.get(group, ()))

    def shape(self, path: str) -> tuple[int, ...]:
        """The shape of a dataset that has at least one axis."""
        with self._reading() as file:
            if not (shape := getattr(file.get(path), "shape", None)):
                raise InputError(f"/{path} is missing, or is not an array.")
        return shape

    def array(self, path: str, rows: slice | tuple[slice, ...] = slice(None)) -> NDArray[Any]:
        """A dataset's values, or some of them."""
        with self._reading() as file:
            if path not in file:
                raise InputError(f"/{path} is missing.")
            dataset = file[path]
            if h5py.check_string_dtype(dataset.dtype):
                return np.array(dataset.asstr("utf-8")[rows].tolist())
            if not np.isfinite(values := dataset[rows]).all():
                raise InputError(f"/{path} has NaN or infinite values.")
        return values

    def is_intact(self) -> bool:
        """Whether the values still have the digest that the file states."""
        with self._reading() as file:
            return layout.content_digest(file) == self.digest

    def outline(self) -> dict[str, Any]:
        """Its format, shape and counts."""
        return {
            "format": layout.SHARD_FORMAT if self.shard else layout.FORMAT,
            "format_version": self.version,
            "content_digest": self.digest,
            "items": len(self.items),
            "rows": self.row_count,
            "layers": self.layers,
            "width": self.width,
            "dtype": self._dtype,
            "states": list(map(str, self.views)),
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

    def close(self) -> None:
        """Let go of the file. The items and the provenance remain."""
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        states = f"{self.layers} layers of width {self.width:,}" if self.views else "no states"
        shape = f"{len(self.items):,} items, {states}"
        return f"<Bundle {self.path.name!r}: {shape}{'' if self._file else ', closed'}>"

    def _repr_html_(self) -> str:
        return html_outline(self.path.name, self.stated("model", "name"), self.outline())

    @contextmanager
    def _reading(self) -> Iterator[h5py.File]:
        with naming(self.path):
            if not self._file:
                raise InputError("it has been closed. Open it again with load_bundle.")
            yield self._file
