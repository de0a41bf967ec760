"""Write a report's folder, sign it and publish it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wazn.packages import progress
from wazn.packages.report.files import FORMAT, VERSION
from wazn.packages.runtime.environment import describe_environment
from wazn.packages.runtime.publish import check_new, published
from wazn.packages.sealing import seal
from wazn.packages.sealing.signatures import load_signer
from wazn.packages.tables.files import write_rows
from wazn.reports.findings import INLINE, OMIT, Findings, Predictions
from wazn.reports.page import Picture, render_page
from wazn.reports.study_tables import all_tables
from wazn.reports.table_formats import write_csv, write_latex


@contextmanager
def reporting(output: str | Path | None, key: str | Path | None = None) -> Iterator[Findings]:
    """Yield empty findings to fill, then write them to `output`, if there is one.

    The output and the key are tried first, so that neither fails after the long work.
    """
    found = Findings()
    if output is None:
        yield found
        return
    check_new(Path(output), folder=True)
    signer = load_signer(key)
    yield found
    with published(Path(output), folder=True) as draft, progress.task("Writing the report"):
        _write(found, draft)
        seal(draft, signer)


def as_json(value: Any) -> Any:
    """Findings, or any part of them, as report.json holds them."""
    if isinstance(value, list | tuple):
        return [as_json(member) for member in value]
    if not is_dataclass(value):
        return value
    plain: dict[str, Any] = {}
    for one in fields(value):
        if one.metadata == INLINE:
            plain |= as_json(getattr(value, one.name)) or {}
        elif one.metadata != OMIT:
            plain[one.name] = as_json(getattr(value, one.name))
    return plain


def _write(found: Findings, folder: Path) -> None:
    def file(name: str) -> Path:
        (folder / name).parent.mkdir(exist_ok=True)
        return folder / name

    environment = describe_environment("scipy", "statsmodels")
    tables, pictures = all_tables(found), _draw(found)
    for name, table in tables.items():
        write_csv(table, file(f"tables/{name}.csv"))
        write_latex(table, file(f"tables/{name}.tex"))
    for picture in pictures:
        file(f"figures/{picture.name}.svg").write_bytes(picture.svg)
        file(f"figures/{picture.name}.pdf").write_bytes(picture.pdf)
    stored = []
    for number, own in enumerate(found.predictions, 1):
        _write_predictions(own, file(name := f"predictions/{number}.npz"))
        stored.append({"bundle": own.bundle, "target": own.target, **own.source, "file": name})
    head = {"format": FORMAT, "format_version": VERSION, "environment": environment}
    document = head | as_json(found) | {"predictions": stored}
    text = json.dumps(document, ensure_ascii=False, allow_nan=False, indent=1)
    file("report.json").write_text(text + "\n", encoding="utf-8")
    page = render_page(found, tables, pictures, environment)
    file("report.html").write_text(page, encoding="utf-8")


def _draw(found: Findings) -> list[Picture]:
    if (
        not found.predictions and not found.bundles
    ):  # spare a check of printed numbers the time to import matplotlib
        return []
    from wazn.reports.drawing import house_style
    from wazn.reports.figures import draw_comparisons
    from wazn.reports.study_figures import draw_study

    with house_style():
        return [*draw_comparisons(found), *draw_study(found)]


def _write_predictions(own: Predictions, path: Path) -> None:
    """Every probe in an .npz, and the selected ones beside it as CSV."""
    index = {name: number for number, name in enumerate(own.probes)}
    kind = np.min_scalar_type(len(own.classes))
    arrays: dict[str, Any] = {
        **{name: np.array(cells) for name, cells in own.items.items()},
        "classes": np.array(own.classes),
        "truth": own.truth.astype(kind),
        "probes": np.array(list(own.probes)),
        "alphas": np.array([own.alphas.get(name, 0.0) for name in own.probes]),
        "predictions": np.array(list(own.probes.values()), kind),
        **{
            f"contest-{n}": [index[name] for name in names]
            for n, names in enumerate(own.contests, 1)
        },
    }
    np.savez_compressed(path, allow_pickle=False, **arrays)
    if not own.contests:
        return
    answers = {"label": own.truth} | {names[0]: own.probes[names[0]] for names in own.contests}
    columns = [[name, *cells] for name, cells in own.items.items()]
    columns += [[name, *(own.classes[i] for i in labels)] for name, labels in answers.items()]
    write_rows(path.with_suffix(".csv"), zip(*columns, strict=True))
