"""Draw a chart in the house style, and save it."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from wazn.reports.section import Chart

_STYLE: Any = {
    "text.parse_math": False,  # a label such as $x$ stays text
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.columnspacing": 1,
    "legend.handletextpad": 0.3,
    "lines.linewidth": 1.1,
    "lines.markersize": 2.5,
    "svg.hashsalt": "wazn",
    "pdf.fonttype": 42,
}


class ReportFigure(Figure):
    """A figure that shows itself in a notebook, with no need for pyplot."""

    def _repr_svg_(self) -> str:
        return saved(self, "svg").decode()


def draw(chart: Chart) -> Figure:
    with _house_style():
        figure = ReportFigure(figsize=chart.size, layout="constrained")
        chart.draw(figure)
    return figure


def saved(figure: Figure, kind: str) -> bytes:
    """As SVG or PDF with no date in it, so that equal findings give equal files."""
    file = io.BytesIO()
    with _house_style():
        figure.savefig(
            file, format=kind, metadata={{"svg": "Date", "pdf": "CreationDate"}[kind]: None}
        )
    return file.getvalue()


def picture_files(chart: Chart) -> dict[str, bytes]:
    """SVG for the page and PDF for a paper."""
    figure = draw(chart)
    svg = saved(figure, "svg")
    with _house_style():  # in which no engine is the default
        figure.set_layout_engine(None)  # it is laid out by now
    return {"svg": svg, "pdf": saved(figure, "pdf")}


@contextmanager
def _house_style() -> Iterator[None]:
    """Whatever the user's matplotlibrc says."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        yield
