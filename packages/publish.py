"""Outputs appear whole or not at all, and never replace anything."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from wazn.packages.errors import InputError


def check_new(output: Path, folder: bool = False) -> None:
    """Refuse an output that exists or can't be made. An empty folder may receive a folder."""
    empty = folder and output.is_dir() and not output.is_symlink() and not any(output.iterdir())
    if os.path.lexists(output) and not empty:
        raise InputError(f"{output} already exists. Remove it or choose another output.")
    if empty and output.samefile(Path.cwd()):
        raise InputError(f"{output} is the current folder. Name a new folder for the output.")
    parent = next(parent for parent in output.absolute().parents if parent.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"Can't write {output}: {parent} is not a writable folder.")


def check_space(output: Path, size: int) -> None:
    """Refuse to start on a file of `size` bytes that its disk can't hold."""
    free = shutil.disk_usage(output.absolute().parent).free
    if size > free:
        raise InputError(f"The output needs {size / 1e9:.2f} GB; its disk has {free / 1e9:.2f} GB.")


@contextmanager
def published(output: Path, folder: bool = False) -> Iterator[Path]:
    """Yield a draft beside `output`, and rename it to `output` if the block succeeds."""
    check_new(output, folder)
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".wazn-draft-", dir=output.parent) as scratch:
        draft = Path(scratch, output.name)
        if folder:
            draft.mkdir()
        yield draft
        for file in draft.rglob("*") if folder else [draft]:
            if file.is_file():
                with file.open("r+b") as stream:
                    os.fsync(stream.fileno())
        _rename_if_new(draft, output, folder)


def _rename_if_new(draft: Path, output: Path, folder: bool) -> None:
    try:
        # Both calls fail, atomically, if someone else has published there meanwhile.
        (os.rename if folder else os.link)(draft, output)
    except OSError:  # or the file system has no hard links
        check_new(output, folder)
        os.rename(draft, output)


def cached(path: Path, make: Callable[[Path], None]) -> Path:
    """Return `path`, which `make` first writes as a draft if it isn't there yet."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".wazn-draft-", dir=path.parent) as scratch:
            make(Path(scratch, path.name))
            Path(scratch, path.name).replace(path)
    return path
