"""Open a bundle's file, which may be a stranger's."""

import json
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import h5py

from wazn.packages.bundle.checks import check_structure
from wazn.packages.bundle.contents import Contents
from wazn.packages.bundle.guard import is_sound, naming, note_as_sound, try_under_caps
from wazn.packages.bundle.reader import BRIEF_TEXT, Bundle
from wazn.packages.errors import InputError


def load_bundle(path: str | Path, verify: bool = False) -> Bundle:
    """Open a bundle, which stays open until its `close()` or the end of a `with` block.

    `to_frame()` gives its items, and `states(layer)` their states in the same order. With
    `verify`, all its values are first compared with its content digest.
    """
    return open_bundle(Path(path).expanduser(), verify)


def open_bundle(
    path: str | Path, verify: bool = False, shards: bool = False, brief: bool = False
) -> Bundle:
    """Open a bundle and check its structure; with `verify`, its content digest too.

    A shard is refused, unless `shards` is set. With `brief`, which is quicker, the items have
    only their split and group.
    """
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no bundle at {path}.")
    with ExitStack() as if_refused:
        with naming(path):
            if not is_sound(path):
                try_under_caps(partial(_read_text, path, brief), path.stat().st_size)
                if not brief:
                    note_as_sound(path)
            file = if_refused.enter_context(_open_file(path))
            bundle = Bundle(path, file, brief)
        if bundle.shard and not shards:
            raise InputError(
                f"{path} is only shard {bundle.shard.index} of {bundle.shard.count}. "
                "Join the shards with `wazn merge`."
            )
        if verify and not bundle.is_intact():
            raise InputError(f"{path} has been altered: its values don't match its content digest.")
        if_refused.pop_all()
    return bundle


def is_written(output: Path, contents: Contents) -> bool:
    """Whether `output` is the finished result of this very job."""
    if not h5py.is_hdf5(output):
        return False
    with open_bundle(output, shards=True) as bundle:
        return (
            bundle.provenance == json.loads(json.dumps(contents.provenance))
            and set(bundle.views) == set(contents.views)
            and all(bundle.items.get(n) == list(c) for n, c in contents.items.columns.items())
        )


def _open_file(path: Path) -> h5py.File:
    """As plain h5py does, since HDF5 won't have a file open twice with different locking."""
    try:
        return h5py.File(path, "r")
    except OSError:  # locks fail on some network file systems, and a bundle never changes
        return h5py.File(path, "r", locking=False)


def _read_text(path: Path, brief: bool) -> None:
    """All that HDF5 has to parse; numbers are plain bytes."""
    with _open_file(path) as file:
        for name, dataset in check_structure(file).items():
            if dataset.dtype.kind == "O" and (not brief or name in BRIEF_TEXT):
                dataset[()]
