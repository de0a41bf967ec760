"""A hidden folder beside an output, where unfinished work outlives a crash."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wazn.packages.errors import InputError
from wazn.packages.runtime.publish import check_new, rename_if_new, sync, writing
from wazn.packages.runtime.zips import Arrays, read_checked, write_checked

log = logging.getLogger(__name__)


class Workspace:
    """Get one from `open_workspace`."""

    def __init__(self, output: Path, folder: Path) -> None:
        self.output, self.folder = output, folder

    def keep(self, name: str, arrays: Arrays) -> None:
        """Store a checkpoint. Whatever it vouches for must already be on the disk."""
        with self.whole(f"{name}.npz") as draft:
            write_checked(draft, arrays)

    def recall(self, name: str) -> Arrays | None:
        """The checkpoint of this name. A damaged one is removed, so that its work is done again."""
        path = self.folder / f"{name}.npz"
        arrays = read_checked(path)
        if arrays is None and path.exists():
            self.discard(path.name)
        return arrays

    def discard(self, name: str) -> None:
        """Remove a damaged file, and say so."""
        log.info("The unfinished %s is damaged in %s, so that part is redone.", self.output, name)
        (self.folder / name).unlink(missing_ok=True)

    @contextmanager
    def whole(self, name: str) -> Iterator[Path]:
        """Yield a draft that takes this name only once it is complete and on the disk."""
        draft = self.folder / f"draft-{name}"
        yield draft
        sync(draft)
        draft.replace(self.folder / name)

    @contextmanager
    def published_folder(self) -> Iterator[Path]:
        """Yield an empty folder, which becomes the output if the block succeeds."""
        draft = self.folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)  # of a run that was killed
        draft.mkdir()
        try:
            yield draft
            self.publish(draft.name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def size(self) -> int:
        """The bytes that it takes up on the disk."""
        stats = [file.stat() for file in self.folder.iterdir()]
        return sum(min(s.st_size, 512 * getattr(s, "st_blocks", s.st_size)) for s in stats)

    def publish(self, name: str) -> None:
        """Make one of its files or folders the output."""
        sync(self.folder / name)
        rename_if_new(self.folder / name, self.output)


@contextmanager
def open_workspace(
    output: Path, job: str, discarded_by: type[BaseException] | tuple[()] = InputError
) -> Iterator[Workspace]:
    """Lock the workspace of `output`, keeping what is in it only if it is of the same `job`.

    It is removed after success or an error that it is `discarded_by`, and otherwise kept.
    """
    from filelock import FileLock, Timeout  # slow to import, and readers never need it

    home = output.with_name(f".{output.name}.unfinished")
    check_new(output, folder=output.is_dir())
    home.mkdir(parents=True, exist_ok=True)
    lock = FileLock(home / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"Another run is writing {output}. Wait for it, or stop it.") from error
    finished = False
    try:
        for other in home.iterdir():
            if other.is_dir() and other.name != job:
                log.info("Starting afresh: the unfinished %s had other inputs.", output)
                shutil.rmtree(other)
        (home / job).mkdir(exist_ok=True)
        with writing(output, home):
            yield Workspace(output, home / job)
        finished = True
    except discarded_by:
        finished = True
        raise
    finally:
        finished = finished or not any((home / job).glob("*"))  # or nothing worth keeping
        if finished:
            shutil.rmtree(home / job, ignore_errors=True)
        lock.release()
        if finished:
            _remove_if_idle(home)
        else:
            log.info("The work so far is kept in %s. Run the same command to resume.", home)


def _remove_if_idle(home: Path) -> None:
    if set(os.listdir(home)) <= {"lock"}:
        shutil.rmtree(home, ignore_errors=True)
