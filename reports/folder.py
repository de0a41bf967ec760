"""Write a report's folder, sign it and publish it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from wazn.packages import progress
from wazn.packages.report.findings import Findings
from wazn.packages.report.loading import read_findings, write_findings
from wazn.packages.runtime import checkpoints
from wazn.packages.runtime.environment import describe_environment
from wazn.packages.runtime.publish import check_new
from wazn.packages.runtime.second_process import aside
from wazn.packages.runtime.workspace import open_workspace
from wazn.packages.sealing import seal
from wazn.packages.sealing.signatures import load_signer
from wazn.reports.figures import figure_files
from wazn.reports.outline import outline_of
from wazn.reports.render.page import render_page
from wazn.reports.render.table_formats import write_csv, write_latex
from wazn.reports.report import Report

LEAST_BYTES = 2_000_000
"""Room for a report of one task, without its predictions."""

_LIBRARIES = ("scipy", "statsmodels", "scikit-learn", "matplotlib", "fonttools")


@contextmanager
def reporting(output: str | Path | None, key: str | Path | None = None) -> Iterator[Report]:
    """Yield empty findings to fill, then write them to `output`, if there is one.

    The output is claimed and its disk and the key are tried first, so that none fails after the
    long work. That work's checkpoints are kept beside the output until the report is there.
    """
    found = Report(environment=describe_environment(*_LIBRARIES))
    if output is None:
        yield found
        return
    check_new(Path(output), folder=True)
    signer = load_signer(key)
    with open_workspace(Path(output), "report", discarded_by=()) as workspace:
        with checkpoints.kept_in(workspace) as kept:
            kept.check_room(LEAST_BYTES)
            yield found
        with workspace.published_folder() as draft, progress.task("Writing the report"):
            write_report(found, draft)
            seal(draft, signer)


def write_report(found: Findings, folder: Path) -> None:
    """Write all of a report but its seal. The files depend on nothing but the findings."""
    write_findings(found, folder)
    # What a reader sees is made from what was stored, so that `audit reproduce` can make it again.
    found = read_findings(folder)

    def file(name: str) -> Path:
        (folder / name).parent.mkdir(exist_ok=True)
        return folder / name

    figures, outline = cache(aside(figure_files, found)), outline_of(found)
    for name, table in outline.tables.items():
        write_csv(table, file(f"tables/{name}.csv"))
        write_latex(table, file(f"tables/{name}.tex"))
    file("report.html").write_text(render_page(found, outline, figures), encoding="utf-8")
    for name, files in figures().items():
        for kind, content in files.items():
            file(f"figures/{name}.{kind}").write_bytes(content)
