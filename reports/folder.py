"""Write a report's folder, sign it and publish it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from wazn.packages import progress
from wazn.packages.report.findings import Findings
from wazn.packages.report.loading import read_findings, write_findings
from wazn.packages.runtime.checkpoints import Checkpoints
from wazn.packages.runtime.environment import describe_environment
from wazn.packages.runtime.publish import check_new
from wazn.packages.runtime.workspace import open_workspace
from wazn.packages.sealing import seal
from wazn.packages.sealing.signatures import load_signer
from wazn.reports.outline import outline_of
from wazn.reports.paper import Paper
from wazn.reports.render.methods import bibliography, latex_methods, markdown_methods
from wazn.reports.render.page import Figures, render_page
from wazn.reports.render.table_formats import write_csv, write_latex
from wazn.reports.render.verdict_float import verdict_float
from wazn.reports.section import Chart

LEAST_BYTES = 2_000_000
"""Room for a report of one task, without its predictions."""

_LIBRARIES = ("scipy", "statsmodels", "scikit-learn", "matplotlib", "fonttools")


def software() -> dict[str, str]:
    """The versions that a report records."""
    return describe_environment(*_LIBRARIES)


@contextmanager
def reporting(
    found: Findings, output: str | Path | None, key: str | Path | None = None
) -> Iterator[Checkpoints | None]:
    """Write the findings to `output`, if there is one, once the block has filled them in.

    The output is claimed and its disk and the key are tried first, so that none fails after the
    long work. That work's checkpoints are kept beside the output until the report is there.
    """
    if output is None:
        yield None
        return
    check_new(Path(output), folder=True)
    signer = load_signer(key)
    with open_workspace(Path(output), "report", discarded_by=()) as workspace:
        checkpoints = Checkpoints(workspace)
        checkpoints.check_room(LEAST_BYTES)
        yield checkpoints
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

    outline = outline_of(found)
    figures = _figure_files(outline.charts)
    for name, table in outline.tables.items():
        write_csv(table, file(f"tables/{name}.csv"))
        if table.shown_columns():
            write_latex(table, file(f"tables/{name}.tex"))
    for name, text in _paper_files(outline.paper).items():
        file(name).write_text(text, encoding="utf-8")
    file("report.html").write_text(render_page(found, outline, figures), encoding="utf-8")
    for name, files in figures.items():
        for kind, content in files.items():
            file(f"figures/{name}.{kind}").write_bytes(content)


def _paper_files(paper: Paper | None) -> dict[str, str]:
    if paper is None:
        return {}
    files = {
        "methods.md": markdown_methods(paper.methods),
        "methods.tex": latex_methods(paper.methods),
        "methods.bib": bibliography(paper.methods),
    }
    if paper.table.panels:
        files["tables/verdicts.tex"] = verdict_float(paper.table)
    return files


def _figure_files(charts: Mapping[str, Chart]) -> Figures:
    if not charts:
        return {}  # as for a check of printed numbers, which needn't wait for matplotlib's import
    from wazn.reports.render.drawing import picture_files

    return {name: picture_files(chart) for name, chart in charts.items()}
