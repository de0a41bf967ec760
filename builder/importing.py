"""`wazn import`: a bundle from states that were captured elsewhere."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wazn.builder.items import prepare_items
from wazn.builder.sources import file_words
from wazn.packages import progress
from wazn.packages.bundle import write_bundle
from wazn.packages.bundle.checks import check_shape
from wazn.packages.bundle.layout import POSITIONS, SITES
from wazn.packages.digests import file_sha256
from wazn.packages.environment import describe_environment
from wazn.packages.errors import InputError, some
from wazn.packages.publish import check_new

_VALUES_AT_ONCE = 1 << 23


def import_states(
    data: str | Path,
    states: str | Path,
    output: str | Path,
    *,
    model: str | None = None,
    position: str = "word-last",
    site: str = "mlp",
    target: str = "pos",
    seed: int = 17,
) -> Path:
    """Bundle a `.npy` array [item, layer, width] with the table of its items.

    The table's `prompt` and `split` columns are kept; without a split, one is made. `model`,
    `position` and `site` record where the states came from.
    """
    check_new(output := Path(output))
    if position not in POSITIONS or site not in SITES:
        raise InputError(f"{position}/{site} is not one of {some(POSITIONS)} and {some(SITES)}.")
    words = file_words(Path(data))
    items = prepare_items(words.table, target=target, seed=seed)
    array = _open_array(states := Path(states))
    if len(array) != len(items):
        raise InputError(
            f"{states} has the shape {array.shape}, but {data} has {len(items):,} items. "
            "The axes must be [item, layer, width]."
        )
    # Items share a row only if their states are identical, whatever their prompts say.
    first: dict[bytes, int] = {}
    owners = [
        first.setdefault(hashlib.sha256(item.tobytes()).digest(), index)
        for index, item in enumerate(array)
    ]
    kept, rows = np.unique(owners, return_inverse=True)
    provenance = {
        "recipe": {"name": "import", "positions": [position], "target": target, "seed": seed},
        **words.provenance(),
        "model": {"name": model},
        "imported_states": {"name": states.name, "sha256": file_sha256(states)},
        "environment": describe_environment(),
    }
    _, layers, width = array.shape
    view, step = f"{position}/{site}", max(1, _VALUES_AT_ONCE // (layers * width))
    items = items.with_columns(prompt=items.get("prompt"))
    with (
        write_bundle(
            output, items, rows.tolist(), provenance, views=[view], layers=layers, width=width
        ) as writer,
        progress.task("Storing the states", len(kept)) as advance,
    ):
        for start in range(0, len(kept), step):
            advance(writer.append({view: array[kept[start : start + step]].swapaxes(0, 1)}))
    return output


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
