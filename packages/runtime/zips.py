"""Tell a damaged zip file from a sound one. A .npz file is a zip file too."""

import lzma
import zipfile
import zlib
from compression import zstd
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ZIP_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstd.ZstdError),
    *(RuntimeError, EOFError, ValueError),
)
"""What zipfile raises on a damaged archive. For bzip2 and for bad offsets it raises `OSError`."""

Arrays = dict[str, NDArray[Any]]


def write_checked(path: Path, arrays: Arrays) -> None:
    """Write a .npz file that also lists its arrays, as no checksum covers a zip file's list."""
    np.savez(path, allow_pickle=False, **arrays)
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = " ".join(arrays).encode()


def read_checked(path: Path) -> Arrays | None:
    """What `write_checked` wrote, or None if the file is missing or damaged."""
    try:
        with zipfile.ZipFile(path) as archive:
            # The checksums come first, since NumPy would believe a damaged header.
            if archive.testzip() is not None:
                return None
            listed = archive.comment.decode()
        with np.load(path) as arrays:
            return dict(arrays) if listed and listed == " ".join(arrays) else None
    except (*ZIP_DAMAGE, OSError):
        return None
