"""Find and read reports, whether folders or the zip files of a deposit."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from wazn.packages.errors import InputError
from wazn.packages.report.archives import as_folder, is_clutter

FORMAT = "wazn-report"
VERSION = 1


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
            f"{path} has format version {found!r}, and this wazn reads {version}. Upgrade wazn."
        )
    return document


def read_report(folder: Path) -> dict[str, Any]:
    """A report folder's report.json."""
    return read_json(folder / "report.json", FORMAT, VERSION)


def deposited(folder: Path, suffix: str) -> list[Path]:
    """A deposit's files of one kind, such as `.h5`."""
    files = sorted(folder.glob(f"*{suffix}"))
    return [file for file in files if file.is_file() and not is_clutter(folder, file.name)]


@contextmanager
def report_folders(path: Path, name: str | None = None) -> Iterator[dict[str, Path]]:
    """Name → folder, for a report or the reports of a deposit. Either may be a zip file.

    `name` is what the user called `path`, if that is a temporary folder.
    """
    name = name or str(path)
    if not path.exists():
        raise InputError(f"There is no report at {name}.")
    with ExitStack() as stack:
        top = stack.enter_context(as_folder(path))
        if (top / "report.json").is_file():
            yield {name: top}
            return
        folders = {
            str(Path(name, file.name)): stack.enter_context(as_folder(file))
            for file in deposited(top, ".zip")
        }
        reports = {
            key: folder for key, folder in folders.items() if (folder / "report.json").is_file()
        }
        if not reports:
            raise InputError(f"{name} holds no report. A report is a folder with a report.json.")
        yield reports
