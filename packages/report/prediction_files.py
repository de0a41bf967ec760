"""A report's predictions/N.npz, and the N.csv beside it."""

import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wazn.packages.errors import InputError
from wazn.packages.report.findings.predictions import Predictions
from wazn.packages.report.findings.probe_names import ProbeName, Reads
from wazn.packages.runtime.zips import ZIP_DAMAGE
from wazn.packages.tables.files import write_rows

MAX_UNPACKED_BYTES = 2 << 30

_NOT_ITEMS = re.compile(r"classes|truth|probes|alphas|cs|predictions|bits|coded|contest-\d+")
_NOT_SOURCE = ("bundle", "target", "position", "file")
_ITEM_PREFIX = "item-"
"""Stands before a column of the items whose bare name would be taken for something else."""
_NEEDS_PREFIX = re.compile(rf"{_NOT_ITEMS.pattern}|file|allow_pickle|{_ITEM_PREFIX}.*", re.S)

Arrays = Mapping[str, NDArray[Any]]


def write_predictions(stored: Predictions, path: Path) -> None:
    """Every probe in an .npz, and the selected ones beside it as CSV."""
    index = {name: number for number, name in enumerate(stored.probes)}
    kind = np.min_scalar_type(len(stored.classes))
    arrays: dict[str, Any] = {
        **{
            _ITEM_PREFIX * bool(_NEEDS_PREFIX.fullmatch(name)) + name: np.array(cells, str)
            for name, cells in stored.items.items()
        },
        "classes": np.array(stored.classes),
        "truth": stored.truth.astype(kind),
        "probes": np.array(list(stored.probes)),
        "alphas": np.array([stored.alphas.get(name, 0.0) for name in stored.probes], float),
        "cs": np.array([stored.cs.get(name, 0.0) for name in stored.probes], float),
        "predictions": np.array(list(stored.probes.values()), kind),
        **{
            f"contest-{n}": [index[name] for name in names]
            for n, names in enumerate(stored.contests, 1)
        },
    }
    if stored.bits:
        arrays["coded"] = [index[name] for name in stored.bits]
        arrays["bits"] = np.array(list(stored.bits.values()), float)
    np.savez_compressed(path, allow_pickle=False, **arrays)
    if not stored.contests:
        return
    answers = {"label": stored.truth} | {name: stored.probes[name] for name, *_ in stored.contests}
    columns = [[name, *cells] for name, cells in stored.items.items()]
    columns += [[name, *(stored.classes[i] for i in labels)] for name, labels in answers.items()]
    write_rows(path.with_suffix(".csv"), zip(*columns, strict=True))


def read_predictions(folder: Path, entry: Mapping[str, str]) -> Predictions:
    """Read the file that an entry of report.json's `predictions` names."""
    if not re.fullmatch(r"predictions/\d{1,9}\.npz", entry["file"]):
        raise InputError(f"{folder}: {entry['file']!r} is not the name of a file of predictions.")
    arrays = read_arrays(path := folder / entry["file"])
    try:
        return _predictions(arrays, entry)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def read_arrays(path: Path) -> Arrays:
    """All the arrays of an .npz, which can run no code and has a bounded size."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks to more than the limit of 2 GiB.")
        with np.load(path, allow_pickle=False) as file:
            return {name: np.asarray(file[name]) for name in file}
    except (*ZIP_DAMAGE, OSError, MemoryError, SyntaxError, TokenError) as error:
        raise InputError(f"{path} is missing or damaged: {error}.") from error


def _predictions(arrays: Arrays, entry: Mapping[str, str]) -> Predictions:
    classes, names = (_array(arrays, name, "text").tolist() for name in ("classes", "probes"))
    if len(set(names)) < len(names):
        raise InputError("the array probes names a probe twice.")
    truth = _indices(arrays, "truth", len(classes))
    answers = _indices(arrays, "predictions", len(classes), (len(names), len(truth)))
    contests = sum(bool(re.fullmatch(r"contest-\d+", name)) for name in arrays)

    def penalties(key: str) -> dict[str, float]:
        values = _array(arrays, key, "numbers", (len(names),)).tolist() if key in arrays else []
        return {name: value for name, value in zip(names, values, strict=False) if value}

    return Predictions(
        entry["bundle"],
        entry["target"],
        position=entry.get("position"),
        items={
            name.removeprefix(_ITEM_PREFIX): _array(arrays, name, "text", truth.shape).tolist()
            for name in arrays
            if not _NOT_ITEMS.fullmatch(name)
        },
        classes=classes,
        truth=truth,
        probes=dict(zip(names, answers, strict=True)),
        contests=[
            [names[i] for i in _indices(arrays, f"contest-{n + 1}", len(names))]
            for n in range(contests)
        ],
        source={key: entry[key] for key in entry if key not in _NOT_SOURCE},
        bits=_bits(arrays, names, len(truth)) if "bits" in arrays else {},
        alphas=penalties("alphas"),
        cs=penalties("cs") if "cs" in arrays else _first_cs(names, penalties("alphas")),
    )


def _bits(arrays: Arrays, names: Sequence[str], items: int) -> dict[str, NDArray[Any]]:
    coded = [names[i] for i in _indices(arrays, "coded", len(names))]
    costs = _array(arrays, "bits", "numbers", (len(coded), items))
    if not np.isfinite(costs).all():
        raise InputError("the array bits should hold only finite numbers.")
    return dict(zip(coded, costs, strict=True))


def _first_cs(names: Sequence[str], alphas: Mapping[str, float]) -> dict[str, float]:
    """Files of method 1 list no C, since that of a logistic probe on layers was always 1."""
    on_layers = (name for name in names if ProbeName.stored(name).reads is Reads.LINEAR)
    return {name: 1.0 for name in on_layers if name not in alphas}


def _array(arrays: Arrays, name: str, holds: str, shape: tuple[int, ...] = ()) -> NDArray[Any]:
    """With no `shape`, a list of any length but 0."""
    if name not in arrays:
        raise InputError(f"the array {name} is missing.")
    array = arrays[name]
    if array.dtype.kind not in {"text": "U", "numbers": "fiu", "integers": "iu"}[holds]:
        raise InputError(f"the array {name} should hold {holds}.")
    if not array.nbytes or array.shape != (shape or (array.size,)):
        raise InputError(f"the array {name} has the shape {array.shape}, which doesn't fit.")
    return array


def _indices(arrays: Arrays, name: str, count: int, shape: tuple[int, ...] = ()) -> NDArray[Any]:
    array = _array(arrays, name, "integers", shape)
    if array.min() < 0 or array.max() >= count:
        raise InputError(f"the array {name} should hold indices from 0 to {count - 1}.")
    return array.astype(np.int32)
