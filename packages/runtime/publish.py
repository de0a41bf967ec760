"""Outputs appear whole or not at all, and never replace anything."""

import errno
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from wazn.packages.errors import InputError

log = logging.getLogger(__name__)

_WRITE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


@contextmanager
def writing(output: Path, drafts: Path) -> Iterator[None]:
    """Name `output` in a failed write, which names no file, a draft or the source of a copy."""
    try:
        yield
    except OSError as error:
        written = error.filename2 or error.filename or drafts
        if error.errno in _WRITE_FAULTS and Path(written).absolute().is_relative_to(
            drafts.absolute()
        ):
            raise OSError(error.errno, error.strerror, str(output)) from error
        raise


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


def check_folder(output: Path, subject: str) -> None:
    """Refuse, as the folder for several bundles, what is or is named like one file."""
    if output.suffix == ".h5" or output.is_file():
        raise InputError(f"{subject} need a folder as their output, not {output}.")


def file_name(text: str, suffix: str) -> str:
    """A name that stays inside its folder, and that no shell reads as more than a name."""
    return re.sub(r"[^\w.-]", "-", text) + suffix


def check_space(output: Path, size: int, already_written: int = 0) -> None:
    """Say how large an output will be, and refuse to start if its disk can't hold it."""
    free = shutil.disk_usage(output.absolute().parent).free
    if size - already_written > free:
        cause = f"it needs {size / 1e9:.3g} GB, and its disk has {free / 1e9:.3g} GB free"
        raise OSError(errno.ENOSPC, cause, str(output))
    if size > 1e8:
        log.info("%s will take %.2g GB.", output, size / 1e9)


def sync(path: Path) -> None:
    """Put a file, or all the files of a folder, on the disk."""
    for file in path.rglob("*") if path.is_dir() else [path]:
        if file.is_file():
            with file.open("r+b") as stream:
                os.fsync(stream.fileno())


@contextmanager
def published(output: Path, folder: bool = False) -> Iterator[Path]:
    """Yield a draft beside `output`, and rename it to `output` if the block succeeds."""
    check_new(output, folder)
    with _draft_of(output) as draft:
        if folder:
            draft.mkdir()
        yield draft
        sync(draft)
        rename_if_new(draft, output)


def rename_if_new(draft: Path, output: Path) -> None:
    """Give a finished file or folder its name, unless something else has taken it."""
    folder = draft.is_dir()
    try:
        # Both calls fail, atomically, if someone else has published there meanwhile.
        (os.rename if folder else os.link)(draft, output)
    except OSError:  # or the file system has no hard links
        check_new(output, folder)
        os.rename(draft, output)


def cached(path: Path, make: Callable[[Path], None]) -> Path:
    """Return `path`, which `make` first writes as a draft if it isn't there yet."""
    if not path.exists():
        with _draft_of(path) as draft:
            make(draft)
            draft.replace(path)
    return path


@contextmanager
def _draft_of(output: Path) -> Iterator[Path]:
    output.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=".wazn-draft-", dir=output.parent) as scratch,
        writing(output, Path(scratch)),
    ):
        yield Path(scratch, output.name)
