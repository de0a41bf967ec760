"""Zip and unzip a report or a deposit, leaving out what macOS scatters in folders."""

import errno
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from wazn.packages.errors import InputError
from wazn.packages.runtime.publish import check_space, writing
from wazn.packages.runtime.zips import ZIP_DAMAGE

MAX_UNPACKED_BYTES = 4 << 30
MAX_RATIO = 4
"""A larger archive may unpack to this many times its size: a deposit's states hardly shrink."""
MAX_MEMBERS = 20_000

_APPLE_DOUBLE = b"\0\5\x16\7"
_NAME_IS_UTF_8 = 0x800

_DAMAGE_CODES = (None, errno.EINVAL, errno.ENAMETOOLONG, errno.ENOTDIR, errno.EISDIR, errno.EEXIST)


def is_clutter(folder: Path, name: str) -> bool:
    """Whether a file is macOS's own: Finder's view of a folder, or another file's attributes.

    Nothing of ours reads or packs such a file. A link, or any other file in `__MACOSX`, is not one.
    """
    file = folder / name
    if file.is_symlink() or not file.is_file():
        return False
    if _is_named_as_clutter(name):
        return True
    if not file.name.startswith("._"):
        return False
    with file.open("rb") as stream:  # on FAT drives the attributes stand beside their file
        return stream.read(len(_APPLE_DOUBLE)) == _APPLE_DOUBLE


def zip_folder(folder: Path, target: Path) -> None:
    """Pack a folder's files, with no owner or date."""
    with zipfile.ZipFile(target, "w") as archive:
        for file in sorted(path for path in folder.rglob("*") if path.is_file()):
            if not is_clutter(folder, name := file.relative_to(folder).as_posix()):
                member = zipfile.ZipInfo(f"{target.stem}/{name}")
                member.external_attr = 0o644 << 16
                archive.writestr(member, file.read_bytes(), zipfile.ZIP_DEFLATED)


@contextmanager
def as_folder(path: Path) -> Iterator[Path]:
    """A folder as it is, or the one folder in a zip file, unpacked for the while."""
    if not is_zip(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as scratch:
        with (
            _naming_damage(f"{path} is a damaged zip file"),
            writing(Path(scratch).parent, Path(scratch)),
        ):
            _unpack(path, Path(scratch))
        tops = [top for top in Path(scratch).iterdir() if not is_clutter(top.parent, top.name)]
        yield tops[0] if len(tops) == 1 and tops[0].is_dir() else Path(scratch)


def is_zip(path: Path) -> bool:
    """Whether it is a file that is named as a zip file."""
    return path.suffix.lower() == ".zip" and path.is_file()


def _unpack(path: Path, target: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not _is_named_as_clutter(member.filename)
        ]
        size = sum(member.file_size for member in members)
        if len(members) > MAX_MEMBERS:
            raise InputError(f"{path} is over the limit of {MAX_MEMBERS:,} files.")
        if size > max(MAX_UNPACKED_BYTES, MAX_RATIO * path.stat().st_size):
            raise InputError(f"{path} unpacks to more than the limit of 4 GiB. Unpack it yourself.")
        check_space(target, size)
        written = set()
        for member in members:
            if not member.flag_bits & _NAME_IS_UTF_8:  # macOS writes UTF-8 without saying so
                with suppress(UnicodeError):
                    member.filename = member.filename.encode("cp437").decode()
            # This keeps every member inside the target, and makes no links.
            with _naming_damage(f"{path} is a damaged zip file, at {member.filename!r}"):
                file = archive.extract(member, target)
            if file in written:
                raise InputError(f"{path} holds {member.filename!r} twice.")
            written.add(file)


@contextmanager
def _naming_damage(place: str) -> Iterator[None]:
    try:
        yield
    except (*ZIP_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno not in _DAMAGE_CODES:
            raise
        raise InputError(f"{place}: {str(error) or 'it ends too soon'}.") from error


def _is_named_as_clutter(name: str) -> bool:
    path = PurePosixPath(name)
    return path.name == ".DS_Store" or ("__MACOSX" in path.parts and path.name.startswith("._"))
