"""Keep matrices in memory up to a budget, and the others on disk until they are needed."""

import errno
import mmap
import shutil
import tempfile
import threading
import weakref
from typing import Any

import numpy as np

from wazn.packages.arrays import Floats

RESIDENT_BYTES = 1_400_000_000
_NO_ROOM = "no room for the layers that don't fit in memory. Set TMPDIR to a larger disk"


def check_room(size: int) -> None:
    """Refuse matrices of this many bytes in all, if the temporary folder can't hold its share."""
    if (spilled := size - RESIDENT_BYTES) > shutil.disk_usage(tempfile.gettempdir()).free:
        cause = f"{_NO_ROOM}, with {spilled / 1e9:.2g} GB free"
        raise OSError(errno.ENOSPC, cause, tempfile.gettempdir())


class MatrixStore:
    """Its file has no name, so not even a crash leaves it behind."""

    def __init__(self, budget: int | None = None) -> None:
        self._room, self._lock = RESIDENT_BYTES if budget is None else budget, threading.Lock()
        self._file: Any = None

    def keep(self, matrix: Floats) -> StoredMatrix:
        with self._lock:
            if matrix.nbytes <= self._room:
                self._room -= matrix.nbytes
                return StoredMatrix(matrix)
            return _Spilled(self, self._write(matrix), matrix)

    def can_spare(self, size: int) -> bool:
        """Whether that many bytes, which are not strictly needed, would leave the disk room."""
        return size <= self._room + shutil.disk_usage(tempfile.gettempdir()).free // 2

    def mapped(self, offset: int, size: int) -> mmap.mmap:
        """Part of the file. It counts as this process's memory only while it is in use."""
        return mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=offset)

    def _write(self, matrix: Floats) -> int:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        end = self._file.seek(0, 2)
        offset = self._file.seek(end + -end % mmap.ALLOCATIONGRANULARITY)
        try:
            self._file.write(np.ascontiguousarray(matrix).data)
            self._file.flush()
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise OSError(error.errno, _NO_ROOM, tempfile.gettempdir()) from error
        return offset

    def __reduce__(self) -> tuple[Any, ...]:
        return MatrixStore, ()


class StoredMatrix:
    """A matrix, which a call gives."""

    def __init__(self, matrix: Floats) -> None:
        self._matrix = matrix

    def __call__(self) -> Floats:
        return self._matrix

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredMatrix, (self(),)


class _Spilled(StoredMatrix):
    def __init__(self, store: MatrixStore, offset: int, like: Floats) -> None:
        self._store, self._offset, self._size = store, offset, like.nbytes
        self._shape, self._dtype = like.shape, like.dtype

    def __call__(self) -> Floats:
        return np.ndarray(self._shape, self._dtype, self._store.mapped(self._offset, self._size))
