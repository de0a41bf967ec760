"""Refuse a file that breaks the format, before any of its values are used."""

import h5py
import numpy as np

from wazn.packages.bundle import layout
from wazn.packages.bundle.views import Site, View
from wazn.packages.errors import InputError

_CELL = np.dtype([("length", "<u4"), ("address", "V12")])
"""How HDF5 stores a variable-length string."""


def check_shape(shape: tuple[int, ...], name: str) -> None:
    """States are [layer, row, width], within the format's limits."""
    limits = (layout.MAX_LAYERS, layout.MAX_ITEMS, layout.MAX_WIDTH)
    if len(shape) != 3 or not all(0 < n <= most for n, most in zip(shape, limits, strict=True)):
        raise InputError(
            f"{name} have the shape {shape} as [layer, row, width]; the limits are 1 to {limits}."
        )


def is_shard(file: h5py.File) -> bool:
    """A shard lists all of a bundle's items, but holds only some of its states and behaviour."""
    return str(file.attrs["format"]) == layout.SHARD_FORMAT


def check_structure(file: h5py.File) -> dict[str, h5py.Dataset]:
    """Check the version, the storage, and the types and lengths of the datasets; return those."""
    if str(file.attrs.get("format")) not in (layout.FORMAT, layout.SHARD_FORMAT):
        raise InputError("it is not a finished wazn bundle: / has no format = 'wazn-bundle'.")
    version = str(file.attrs.get("format_version"))
    if version not in map(str, layout.READABLE_VERSIONS):
        raise InputError(
            f"its format version is {version}, and this wazn reads up to "
            f"{max(layout.READABLE_VERSIONS)}. Upgrade wazn."
        )
    if not isinstance(file.attrs.get("content_digest"), str):
        raise InputError("/ has no content_digest.")
    if file.attrs["content_digest"] == layout.UNFINISHED:
        raise InputError("it is unfinished. Run its build command again to finish it.")
    _check_links(file)
    found = layout.datasets(file)
    for path, dataset in found.items():
        _check_storage(path, dataset, file.id.get_filesize())
    _check_text_size(file, found)
    for path in ("/provenance", "/items/row", *(f"/items/{c}" for c in layout.REQUIRED_COLUMNS)):
        if path not in found:
            raise InputError(f"{path} is missing.")
    rows = found["/items/row"]
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or not 0 < len(rows) <= layout.MAX_ITEMS:
        raise InputError(f"/items/row must list 1 to {layout.MAX_ITEMS:,} integers.")
    for path, dataset in found.items():
        if path == "/provenance" or (path.startswith("/items/") and path != "/items/row"):
            shape = () if path == "/provenance" else rows.shape
            if dataset.shape != shape or not h5py.check_string_dtype(dataset.dtype):
                raise InputError(f"{path} must be text of shape {shape}, not {dataset.shape}.")
    stored = _check_states(found, int(version), is_shard(file))
    if is_shard(file):
        stored = len(rows)
    else:
        _check_behaviour(found, len(rows))
    if np.min(rows) < 0 or np.max(rows) >= stored:
        raise InputError(f"/items/row points outside the {stored:,} rows of /states.")
    return found


def _check_states(found: dict[str, h5py.Dataset], version: int, shard: bool) -> int:
    """Return the number of rows, which all of the states must share."""
    shapes: dict[View, tuple[int, int, int]] = {}
    for path, dataset in found.items():
        if not path.startswith("/states/"):
            continue
        shape = dataset.shape
        if shard and len(shape) == 3:  # it may have no row
            shape = (shape[0], shape[1] or 1, shape[2])
        check_shape(shape, f"the states in {path}")
        if path.count("/") != 3 or dataset.dtype.kind != "f":
            raise InputError(f"{path} must be floats at /states/<position>/<site>.")
        try:
            view = View.parse(path.removeprefix("/states/"))
        except InputError as error:
            raise InputError(f"{path} is unknown. {error}") from error
        if version == 1 and view.site is Site.EMBED:
            raise InputError(f"{path} needs format version 2.")
        shapes[view] = dataset.shape
    if not shapes and version >= layout.STATELESS_VERSION and (shard or "/behaviour/item" in found):
        return 1  # every item names row 0
    if not shapes:
        raise InputError("/states is missing or empty.")
    blocks, rows, width = max(shapes.values())
    for view, shape in shapes.items():
        if shape != (due := (view.site.layers(blocks), rows, width)):
            raise InputError(f"/states/{view} must have the shape {due}, not {shape}.")
    return rows


def _check_behaviour(found: dict[str, h5py.Dataset], items: int) -> None:
    behaviour = {path: dataset for path, dataset in found.items() if path.startswith("/behaviour/")}
    if not behaviour:
        return
    index = behaviour.get("/behaviour/item")
    if index is None or index.ndim != 1 or index.dtype.kind not in "iu" or not len(index):
        raise InputError("/behaviour/item must list the items that have behaviour.")
    if np.min(index) < 0 or np.max(index) >= items:
        raise InputError(f"/behaviour/item points outside the {items:,} items.")
    for path, dataset in behaviour.items():
        if dataset.shape[:1] != index.shape:
            raise InputError(f"{path} must have an entry for each of /behaviour/item.")


def _check_links(file: h5py.File) -> None:
    links: list[tuple[str, object]] = []

    def note(name: str, link: object) -> bool | None:
        links.append((name, link))
        return len(links) > layout.MAX_DATASETS or None

    if file.visititems_links(note):
        raise InputError(f"it holds more than {layout.MAX_DATASETS:,} datasets and groups.")
    for name, link in links:
        if not isinstance(link, h5py.HardLink):
            raise InputError(f"/{name} is a soft or external link.")


def _check_storage(path: str, dataset: h5py.Dataset, file_size: int) -> None:
    """Values must be plain and lie in this file, which bounds the work by the file's size."""
    if dataset.is_virtual or dataset.external:
        raise InputError(f"{path} keeps its values outside the file.")
    if dataset.id.get_create_plist().get_nfilters():
        raise InputError(f"{path} is compressed or filtered.")
    plain = dataset.dtype.kind in "iuf" or h5py.check_string_dtype(dataset.dtype)
    if dataset.shape is None or not plain:
        raise InputError(f"{path} holds neither numbers nor text.")
    if not dataset.nbytes <= dataset.id.get_storage_size() <= file_size:
        raise InputError(f"{path} has the shape {dataset.shape}, but its values were not written.")


def _check_text_size(file: h5py.File, found: dict[str, h5py.Dataset]) -> None:
    """Many cells may point to one long string, so that a small file would fill the memory."""
    total = 0
    for path, dataset in found.items():
        if dataset.dtype.kind == "O" and dataset.size:
            offset = dataset.id.get_offset()
            if offset is None or dataset.id.get_storage_size() != _CELL.itemsize * dataset.size:
                raise InputError(f"{path} is text, which must be stored contiguously.")
            total += int(
                np.fromfile(file.filename, _CELL, dataset.size, offset=offset)["length"].sum()
            )
            if total > file.id.get_filesize():
                raise InputError(f"{path} claims more text than the file holds.")
