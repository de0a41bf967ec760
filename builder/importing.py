"""`wazn import`: a bundle from states that were captured elsewhere."""

import hashlib
import logging
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wazn.builder.data.data_files import Paths, listed_paths, read_data
from wazn.builder.data.gaps import fill_gaps
from wazn.builder.data.holding_out import HoldOut
from wazn.builder.data.items import check_items, how_prepared, prepare_items, used_items
from wazn.builder.data.sources import Words
from wazn.builder.data.user_data import Reading, choose_words
from wazn.packages import progress
from wazn.packages.bundle import Contents, Site, View, write_bundle
from wazn.packages.bundle.checks import check_shape
from wazn.packages.errors import InputError
from wazn.packages.runtime.digests import file_sha256
from wazn.packages.runtime.environment import describe_environment
from wazn.packages.runtime.publish import check_new
from wazn.packages.tables.table import column_name

_INDEX = "Index"  # no file's column has a capital
_VALUES_AT_ONCE = 1 << 23

log = logging.getLogger(__name__)


def import_states(
    data: Paths,
    states: str | Path,
    output: str | Path,
    *,
    model: str | Path | None = None,
    position: str = "word-last",
    site: str = "mlp",
    embeddings: bool | None = None,
    target: str = "pos",
    by: str = "root",
    shares: Sequence[float] | None = None,
    seed: int = 17,
    share_sentences: bool = False,
    reading: Reading | None = None,
) -> Path:
    """Bundle a `.npy` array [item, layer, width] with the table of its items.

    The table's `prompt` and `split` columns are kept; without a split, one is made. `model`,
    `position` and `site` record where the states came from. `embeddings` says that the array's
    first layer is the embeddings, as in transformers' `hidden_states`; those go to `embed`.
    """
    check_new(output := Path(output))
    view, reading = View(position, site), reading or Reading()
    plan = HoldOut(by, column_name(target), shares or HoldOut.shares, seed, share_sentences)
    array, paths = _open_array(states := Path(states)), listed_paths(data)
    if len(table := read_data(paths, reading.header)) != len(array):
        raise InputError(
            f"{states} has the shape {array.shape}, but {table.source} has {len(table):,} items. "
            "The axes must be [item, layer, width]."
        )
    parts = _layers_by_view(states, array.shape[1], view, embeddings)
    # Rows may be left out on the way, so each carries its index into the states.
    table = table.with_columns(**{_INDEX: list(map(str, range(len(table))))})
    words = choose_words(Words.from_files(table, paths), reading)
    check_items(words.table, None if plan.target == HoldOut.target else plan.target, shares)
    words = fill_gaps(words, reading, plan.columns)
    items = used_items(prepare_items(words.table, **asdict(plan)))
    indices = list(map(int, items[_INDEX]))
    items = replace(items, columns={n: cells for n, cells in items.columns.items() if n != _INDEX})
    # Items share a row only if their states are identical, whatever their prompts say.
    first: dict[bytes, int] = {}
    owners = [
        first.setdefault(hashlib.sha256(state.tobytes()).digest(), index)
        for index, state in zip(indices, chain.from_iterable(_runs(states, indices)), strict=True)
    ]
    kept, rows = np.unique(owners, return_inverse=True)
    provenance = {
        "recipe": {"name": "import", "positions": [position], "target": plan.target, "seed": seed}
        | how_prepared(words.table, reading, share_sentences),
        **words.provenance(),
        "model": {"name": model and _without_folders(str(model))},
        "imported_states": {
            "name": states.name,
            "sha256": file_sha256(states),
            "starts_with_embeddings": any(v.site is Site.EMBED for v in parts),
        },
        "environment": describe_environment(),
    }
    layers, width = array[0, parts[view]].shape
    items = items.with_columns(prompt=items.get("prompt"))
    contents = Contents(items, rows.tolist(), provenance, list(parts), layers, width)
    with (
        write_bundle(output, contents) as writer,
        progress.task("Storing the states", len(kept) - writer.rows_written) as advance,
    ):
        for run in _runs(states, kept[writer.rows_written :].tolist()):
            advance(writer.append({v: run[:, part].swapaxes(0, 1) for v, part in parts.items()}))
    return output


def _layers_by_view(
    path: Path, count: int, view: View, embeddings: bool | None
) -> dict[View, slice]:
    """Which of the array's layers go where. The array can't tell, so log what is assumed."""
    if view.site is Site.EMBED:
        raise InputError("Name the blocks' site, attn or mlp, and add --embeddings.")
    if embeddings and count < 2:
        raise InputError(f"{path} has one layer, so no block follows the embeddings.")
    if embeddings:
        log.info(
            "Storing the first layer of %s as the site embed, and the rest as layers 0 to %d.",
            path.name,
            count - 2,
        )
        return {View(view.position, Site.EMBED): slice(1), view: slice(1, None)}
    if embeddings is None:
        log.warning(
            "Assuming that %s does not start with the embeddings, so its %d layers are blocks 0 to "
            "%d. If it does, as transformers' hidden_states do, import it again with --embeddings; "
            "if not, --no-embeddings silences this.",
            path.name, count, count - 1,
        )  # fmt: skip
    return {view: slice(None)}


def _without_folders(model: str) -> str:
    """A bundle holds no local path, even that of another machine. A hub's ORG/NAME is none."""
    if cached := re.search(r"models--([^/\\]+)", model):  # a folder of the hub's cache
        return cached[1].replace("--", "/")
    is_hub_name = re.fullmatch(r"\w[\w.-]*/[\w.-]+(@[\w./-]+)?(:[\w./-]+)?", model)
    is_file = re.fullmatch(r"[^:]*\.(gguf|safetensors|bin|pt|pth|ckpt)", model)
    if is_hub_name and not is_file and not os.path.exists(model):
        return model
    return re.split(r"[/\\]", model.rstrip("/\\"))[-1]


def _runs(path: Path, indices: Sequence[int]) -> Iterator[NDArray[Any]]:
    """These items' states. The file is mapped anew for each run, so that its pages are let go."""
    step = max(1, _VALUES_AT_ONCE // _open_array(path)[0].size)
    for start in range(0, len(indices), step):
        yield _open_array(path)[indices[start : start + step]]


def _open_array(path: Path) -> NDArray[Any]:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is not a whole .npy file of numbers: {error}.") from error
    if array.ndim != 3 or array.dtype.kind != "f":
        raise InputError(
            f"{path} holds {array.dtype} of shape {array.shape}. It must hold floating-point "
            "numbers with three axes, [item, layer, width]."
        )
    check_shape(array.swapaxes(0, 1).shape, f"The states in {path}")
    return array
