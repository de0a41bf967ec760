"""A dishonest author: edit a report, draw it again to match, and sign it."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np

from wazn.audit.reproduce import reproduce_reports
from wazn.packages import sealing
from wazn.packages.report.loading import load_findings, write_findings
from wazn.packages.sealing.signatures import load_signer
from wazn.reports.folder import write_report


def outcome(report, *bundles):
    (result,) = reproduce_reports(report, bundles)
    return result


def assert_caught(result, pattern):
    assert result.status == "NOT reproduced"
    assert any(re.search(pattern, line) for line in result.differences), result.describe()


def undrawn(found, folder):
    """A signed report with no pages, which are slow to draw."""
    folder.mkdir()
    write_findings(found, folder)
    return signed(folder)


def signed(folder):
    sealing.seal(folder, load_signer())
    return folder


def edited_files(report, target, change):
    """`change(folder)` edits the files, and nothing is drawn again."""
    change(shutil.copytree(report, target))
    return signed(target)


def edit_json(folder, change):
    change(document := json.loads((folder / "report.json").read_bytes()))
    text = json.dumps(document, ensure_ascii=False, indent=1)
    (folder / "report.json").write_bytes(f"{text}\n".encode())


def edit_arrays(folder, change):
    with np.load(file := folder / "predictions/1.npz") as stored:
        change(arrays := dict(stored))
    np.savez(file, **arrays)


def edited_findings(report, target, change, drawn=False):
    """`change(findings)` edits in place. Drawing is slow, so by default the old pages are kept."""
    change(found := load_findings(report))
    if drawn:
        target.mkdir()
        write_report(found, target)
    else:
        write_findings(found, shutil.copytree(report, target))
    return signed(target)


def put(rows, index, **changes):
    """Replace fields of a frozen row. `score__macro_f1` is a field of its score."""
    for name, value in changes.items():
        part, _, field = name.partition("__")
        new = replace(getattr(rows[index], part), **{field: value}) if field else value
        rows[index] = replace(rows[index], **{part: new})
