"""A scratch copy of a bundle with other states, for trying what depends on them."""

import shutil
from collections.abc import Callable
from pathlib import Path

import h5py

from wazn.packages.arrays import Floats
from wazn.packages.bundle import layout
from wazn.packages.runtime.publish import check_space


def copy_with_states(source: Path, target: Path, change: Callable[[Floats, int], Floats]) -> None:
    """`change(states, layer)` gives the new states. The provenance stays, so never share it."""
    check_space(target, source.stat().st_size)
    with h5py.File(shutil.copyfile(source, target), "r+") as file:
        for path, dataset in layout.datasets(file).items():
            if path.startswith("/states/"):
                for layer in range(len(dataset)):
                    dataset[layer] = change(dataset[layer], layer)
        file.attrs["content_digest"] = layout.content_digest(file)
