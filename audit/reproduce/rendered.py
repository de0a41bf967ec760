"""Do a report's page, tables and figures show its findings, and does it hold nothing else?"""

import base64
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from wazn.audit.reproduce.outcome import Reproduction
from wazn.packages import sealing
from wazn.packages.errors import first_few
from wazn.packages.report.findings import Findings
from wazn.packages.report.prediction_files import read_arrays
from wazn.reports.folder import software, write_report

_PAGE = "report.html"
_DRAWING = ("matplotlib", "fonttools", "platform")
"""Where one of these differs, the same findings may give figures with other bytes."""
_VERSION = re.compile(r"\d[\w.+!-]{0,39}")
_PLATFORM = re.compile(r"[\w.-]{0,24} [\w.-]{0,16}")


def check_files(result: Reproduction, stated: Findings, folder: Path) -> None:
    """Write the stated findings again, and compare every file."""
    here = software()
    _check_environment(result, stated.environment, here)
    theirs = sealing.files_of(folder)
    theirs.pop(sealing.SIGNER, None)
    with tempfile.TemporaryDirectory() as scratch:
        write_report(stated, Path(scratch))
        ours = sealing.files_of(Path(scratch))
        shared = sorted(theirs.keys() & ours.keys())
        changed = [name for name in shared if not _is_same(name, theirs, ours)]
        other_tools = [
            f"{tool} {stated.environment.get(tool)} (here {here.get(tool)})"
            for tool in _DRAWING
            if stated.environment.get(tool) != here.get(tool)
        ]
        figures = [name for name in changed if name.startswith("figures/") and other_tools]
        result.differences += [
            f"{name} is not what the findings give{_first_change(theirs[name], ours[name])}."
            for name in changed
            if name not in figures
        ]
    result.files = len(shared) - len(figures)
    result.differences += [f"{name} is missing." for name in sorted(ours.keys() - theirs.keys())]
    result.differences += [
        f"{name} is no file of this report." for name in sorted(theirs.keys() - ours.keys())
    ]
    if figures:
        result.unchecked.append(
            f"{first_few(figures)}, here or on the page. They differ from ours, but were drawn "
            f"with {', '.join(other_tools)}. Install the same to check them."
        )


def _check_environment(
    result: Reproduction, stated: Mapping[str, str], here: Mapping[str, str]
) -> None:
    """Nothing can show which versions were used, but the page prints them, so they must be such."""
    for name, version in stated.items():
        if name not in here or not (_PLATFORM if name == "platform" else _VERSION).fullmatch(
            version
        ):
            result.differences.append(f"environment.{name} is no version that wazn records.")


def _is_same(name: str, theirs: Mapping[str, Path], ours: Mapping[str, Path]) -> bool:
    if name.endswith(".npz"):  # whose bytes depend on the library that compressed them
        first, second = read_arrays(theirs[name]), read_arrays(ours[name])
        return first.keys() == second.keys() and all(
            np.array_equal(first[key], second[key]) for key in first
        )
    expected = _read(ours[name])
    if name == _PAGE:  # which must show the report's own figures, whether or not they are ours
        for figure in sorted(theirs.keys() & ours.keys()):
            if figure.endswith(".svg"):
                pair = (base64.b64encode(files[figure].read_bytes()) for files in (ours, theirs))
                expected = expected.replace(next(pair), next(pair))
    return _read(theirs[name]) == expected


def _read(file: Path) -> bytes:
    """Windows ends the lines of text in its own way."""
    content = file.read_bytes()
    return content if file.suffix == ".pdf" else content.replace(b"\r\n", b"\n")


def _first_change(theirs: Path, ours: Path) -> str:
    if theirs.suffix in (".pdf", ".npz", ".svg"):
        return ""
    first, second = (_read(file).split(b"\n") for file in (theirs, ours))
    pairs = zip([*first, None], [*second, None], strict=False)
    return f", from line {next(n for n, (a, b) in enumerate(pairs, 1) if a != b or a is None)}"
