"""Results that outlive an interruption, each under a digest of all that went into it.

So a checkpoint can never be taken for the result of other inputs. One that a crash has damaged
fails its checksum, and is computed again.
"""

import hashlib
import logging
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wazn.packages.runtime.publish import check_space
from wazn.packages.runtime.workspace import Workspace
from wazn.packages.runtime.zips import write_checked

log = logging.getLogger(__name__)


class Checkpoints:
    """They are kept in the workspace of an output."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        if any(workspace.folder.glob("*.npz")):
            log.info("Resuming %s: what was finished is not computed again.", workspace.output)

    def recall(self, key: str) -> NDArray[Any] | None:
        kept = self.workspace.recall(key)
        return kept["values"] if kept else None

    def keep(self, key: str, values: NDArray[Any]) -> None:
        try:
            write_checked(self._file(key), {"values": values})
        except OSError as error:
            self._file(key).unlink(missing_ok=True)
            raise OSError(error.errno, error.strerror, str(self.workspace.output)) from error

    def check_room(self, size: int) -> None:
        """Refuse to start unless the disk holds this many bytes, counting those already kept."""
        check_space(self.workspace.output, size, self.workspace.size())

    def _file(self, key: str) -> Path:
        return self.workspace.folder / f"{key}.npz"


def digest(*parts: object) -> str:
    """Of arrays, and of anything else whose `repr` says all about it."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(f"{part.dtype}{part.shape}".encode())
            total.update(np.ascontiguousarray(part).data)
        else:
            total.update(f"{part!r};".encode())
    return total.hexdigest()[:32]
