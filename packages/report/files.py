"""Find and read reports, whether folders or the zip files of a deposit."""

import json
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from wazn.packages.errors import InputError

FORMAT = "wazn-report"
VERSION = 1

MAX_UNPACKED_BYTES = 4 << 30
MAX_MEMBERS = 20_000


def read_json(path: Path, format_name: str, version: int) -> dict[str, Any]:
    """A JSON object of ours, checked for its `format` and `format_version`."""
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}.") from error
    if not isinstance(document, dict) or document.get("format") != format_name:
        raise InputError(f"{path} is not a {format_name} file.")
    if (found := document.get("format_version")) != version:
        raise InputError(
            f"{path} has format version {found}, and this wazn reads {version}. Upgrade wazn."
        )
    return document


def read_report(folder: Path) -> dict[str, Any]:
    """A report folder's report.json."""
    return read_json(folder / "report.json", FORMAT, VERSION)


def zip_folder(folder: Path, target: Path) -> None:
    """Pack a folder's files, with no owner or date."""
    with zipfile.ZipFile(target, "w") as archive:
        for file in sorted(path for path in folder.rglob("*") if path.is_file()):
            member = zipfile.ZipInfo(f"{target.stem}/{file.relative_to(folder).as_posix()}")
            member.external_attr = 0o644 << 16
            archive.writestr(member, file.read_bytes(), zipfile.ZIP_DEFLATED)


@contextmanager
def unzipped(path: Path) -> Iterator[Path]:
    """The one folder in a zip file, unpacked for the while."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            with zipfile.ZipFile(path) as archive:
                members = archive.infolist()
                if (
                    len(members) > MAX_MEMBERS
                    or sum(m.file_size for m in members) > MAX_UNPACKED_BYTES
                ):
                    raise InputError(f"{path} is over the limit of {MAX_MEMBERS:,} files or 4 GiB.")
                archive.extractall(scratch)  # which keeps every member inside, and makes no links
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise InputError(f"{path} is a damaged zip file: {error}.") from error
        tops = list(Path(scratch).iterdir())
        yield tops[0] if len(tops) == 1 and tops[0].is_dir() else Path(scratch)


@contextmanager
def report_folders(path: Path) -> Iterator[dict[str, Path]]:
    """Name → folder, for a report folder, a zipped report, or the reports of a deposit."""
    if (path / "report.json").is_file():
        yield {str(path): path}
        return
    zips = [path] if path.suffix == ".zip" else sorted(path.glob("*.zip"))
    with ExitStack() as stack:
        folders = {str(file): stack.enter_context(unzipped(file)) for file in zips}
        reports = {name: own for name, own in folders.items() if (own / "report.json").is_file()}
        if not reports:
            raise InputError(f"{path} holds no report.")
        yield reports
