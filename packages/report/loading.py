"""Findings into a report's data files, and back out of them."""

import json
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from wazn.packages.errors import InputError, first_few
from wazn.packages.report.files import FORMAT, VERSION, read_json, read_report, report_folders
from wazn.packages.report.findings import BestLayer, Command, Evidence, Findings, Predictions
from wazn.packages.report.prediction_files import read_predictions, write_predictions
from wazn.packages.report.records import as_json, from_json

SERIES = "series.json"
"""Holds the fields that report.json omits, by their places."""

EVIDENCE = "evidence.json"
"""Holds the evidence of each task's predictions."""

_SERIES_FORMAT, _EVIDENCE_FORMAT = "wazn-series", "wazn-evidence"


@dataclass(frozen=True)
class _Splits:
    train: int
    dev: int
    test: int


@dataclass(frozen=True)
class _DescribedBundle:
    """What readers of a report rely on in each of its `bundles`."""

    name: str
    audited_states: str
    content_digest: str
    split_sha256: str
    dtype: str
    items: int
    layers: int
    splits: _Splits
    sources: list[dict[str, Any]]
    provenance: dict[str, Any]


def load_findings(path: str | Path) -> Findings:
    """The findings of a report: a folder, a zip file, or a deposit that holds one report.

    This doesn't check the signature; `verify` does.
    """
    with report_folders(Path(path)) as folders:
        if len(folders) > 1:
            raise InputError(
                f"{path} holds {len(folders)} reports. Name one of them: {first_few(folders)}."
            )
        ((name, folder),) = folders.items()
        return read_findings(folder, name)


def write_findings(found: Findings, folder: Path) -> None:
    """Write report.json, the series that it omits, and the predictions with their evidence."""
    entries = []
    for number, stored in enumerate(found.predictions, 1):
        (folder / "predictions").mkdir(exist_ok=True)
        write_predictions(stored, folder / (file := f"predictions/{number}.npz"))
        position = {"position": stored.position} if stored.position else {}
        about = {"bundle": stored.bundle, "target": stored.target, **position}
        entries.append({**about, **stored.source, "file": file})
    series: dict[str, Any] = {}
    document = as_json(replace(found, predictions=[]), series) | {"predictions": entries}
    _write_json(folder / "report.json", FORMAT, document, indent=1)
    if series:
        _write_json(folder / SERIES, _SERIES_FORMAT, series, indent=None)
    if any(tasks := [stored.evidence for stored in found.predictions]):
        _write_json(folder / EVIDENCE, _EVIDENCE_FORMAT, {"tasks": as_json(tasks)}, indent=None)


def read_findings(folder: Path, name: str | None = None) -> Findings:
    """The inverse of `write_findings`. Errors call the folder `name`, if it is a temporary one."""
    try:
        return _read_findings(folder)
    except InputError as error:
        raise InputError(str(error).replace(str(folder), name or str(folder))) from error


def _read_findings(folder: Path) -> Findings:
    document = {"method": 1} | read_report(folder)
    has_series = (folder / SERIES).is_file()
    series = read_json(folder / SERIES, _SERIES_FORMAT, VERSION) if has_series else {}
    series.pop("predictions", None)
    try:
        found: Findings = from_json(Findings, document, series)
        from_json(list[_DescribedBundle], found.bundles, {}, "bundles")
        entries = from_json(list[dict[str, str]], document.get("predictions"), {}, "predictions")
        for index, entry in enumerate(entries):
            if lacking := sorted({"bundle", "target", "file"} - entry.keys()):
                raise InputError(f"predictions[{index}].{lacking[0]} is missing.")
    except InputError as error:
        raise InputError(f"{folder / 'report.json'} is not well formed: {error}") from error
    found.predictions = [read_predictions(folder, entry) for entry in entries]
    if (folder / EVIDENCE).is_file():
        found.predictions = _with_evidence(found.predictions, folder / EVIDENCE)
    if not has_series:
        _recover_control_scores(found)
    if "command" not in document:
        found.command = _recover_command(found)
        found.best_layers = _recover_best_layers(found)
    return found


def _with_evidence(predictions: list[Predictions], path: Path) -> list[Predictions]:
    tasks = read_json(path, _EVIDENCE_FORMAT, VERSION).get("tasks")
    try:
        evidence = from_json(list[Evidence], tasks, {}, "tasks")
    except InputError as error:
        raise InputError(f"{path} is not well formed: {error}") from error
    if len(evidence) != len(predictions):
        raise InputError(f"{path} has {len(evidence)} tasks, and the report {len(predictions)}.")
    return [replace(stored, evidence=e) for stored, e in zip(predictions, evidence, strict=True)]


def _recover_command(found: Findings) -> Command:
    """Reports of methods 1 and 2 don't name it, but their parts show it."""
    if found.paper is not None:
        return Command.CLAIMS
    if found.bundles:
        return Command.CONTRAST if "layers" in found.settings else Command.RUN
    return Command.ADAPT if found.pilot else Command.COMPARE


def _recover_best_layers(found: Findings) -> list[BestLayer]:
    """Nor do they list those, which had only one split to be best on."""
    best = []
    for about, layers in groupby(found.layers, lambda row: (row.bundle, row.target, row.position)):
        row = max(layers, key=lambda layer: round(layer.dev_macro_f1, 12))
        best.append(BestLayer(*about[:2], row.layer, row.score, row.quality, position=about[2]))
    return best


def _recover_control_scores(found: Findings) -> None:
    """Reports of method 1 have no series, but each control's score follows from its predictions."""
    contests = [(stored, names) for stored in found.predictions for _, *names in stored.contests]
    for comparison, (stored, names) in zip(found.comparisons, contests, strict=False):
        comparison.controls.scores[:] = [_macro_f1(stored, name) for name in names]


def _macro_f1(stored: Predictions, probe: str) -> float:
    truth, answers = stored.truth, stored.probes[probe]
    support, predicted, right = (
        np.bincount(labels, minlength=len(stored.classes))
        for labels in (truth, answers, truth[truth == answers])
    )
    tested = support > 0
    return float(np.mean(2 * right[tested] / (support + predicted)[tested]))


def _write_json(path: Path, format_name: str, body: dict[str, Any], indent: int | None) -> None:
    document = {"format": format_name, "format_version": VERSION} | body
    text = json.dumps(document, ensure_ascii=False, allow_nan=False, indent=indent)
    path.write_bytes(f"{text}\n".encode())
