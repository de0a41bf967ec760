"""Keep the result of slow work on large files in the cache, until one of them changes."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from wazn.packages.runtime.digests import file_state
from wazn.packages.runtime.zips import read_checked, write_checked

SMALLEST_BYTES = 10_000_000
"""Work on less is quick, and a small file can change twice within one tick of its clock."""


def remembered(work: str, files: Sequence[Path], compute: Callable[[], bytes]) -> bytes:
    """What `compute` gave for the files as they are now. `work` names all else that matters."""
    if sum(file.stat().st_size for file in files) < SMALLEST_BYTES:
        return compute()
    name = hashlib.sha256(repr([work, *(file.resolve() for file in files)]).encode()).hexdigest()
    path = user_cache_path("wazn") / "remembered" / f"{name[:32]}.npz"
    state, kept = _state(files), read_checked(path)
    if kept and kept["state"] == state:
        return kept["result"].tobytes()
    result = compute()
    if _state(files) == state:
        with suppress(OSError):  # the cache may be full or read-only
            path.parent.mkdir(parents=True, exist_ok=True)
            write_checked(path, {"state": np.array(state), "result": np.frombuffer(result, "u1")})
    return result


def _state(files: Sequence[Path]) -> str:
    return repr(list(map(file_state, files)))
