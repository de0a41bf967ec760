"""Findings for a notebook: their tables as DataFrames, and their figures for matplotlib."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from wazn.packages.errors import InputError, first_few
from wazn.packages.report.findings import METHOD, Findings
from wazn.packages.report.findings.predictions import predictions_frame
from wazn.packages.report.loading import load_findings
from wazn.reports.outline import outline_of
from wazn.reports.render.methods import bibliography, latex_methods, markdown_methods
from wazn.reports.render.page import render_summary

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(repr=False)
class Report(Findings):
    """What an audit returns, and what `load_report` reads."""

    @property
    def tables(self) -> list[str]:
        """The names that `to_frame` takes."""
        return [*outline_of(self).tables, *["predictions"] * bool(self.predictions)]

    @property
    def figures(self) -> list[str]:
        """The names that `figure` takes."""
        return list(outline_of(self).charts)

    def methods(self, form: str = "markdown") -> str:
        """This run's methods paragraph as `markdown` or `latex`, or its references as `bibtex`."""
        forms = {"markdown": markdown_methods, "latex": latex_methods, "bibtex": bibliography}
        if form not in forms:
            raise InputError(f"The methods come as {', '.join(forms)}, and not as {form!r}.")
        if (paper := outline_of(self).paper) is None:
            raise InputError(
                f"This report is of method {self.method}, and this wazn can describe only method "
                f"{METHOD}. Audit its bundles again to get a methods paragraph."
            )
        return forms[form](paper.methods)

    def to_frame(self, table: str) -> pd.DataFrame:
        """A table with unrounded values, where scores are fractions.

        `predictions` has a row for each test item of each task, and a column for each probe.
        """
        import pandas as pd

        if table == "predictions" and self.predictions:
            return predictions_frame(self.predictions)
        columns = _named(outline_of(self).tables, table, "table").value_columns()
        return pd.DataFrame({_identifier(heading): values for heading, values in columns})

    def figure(self, name: str) -> Figure:
        """A new matplotlib figure, which is yours to change and to save."""
        from wazn.reports.render.drawing import draw

        return draw(_named(outline_of(self).charts, name, "figure"))

    def __repr__(self) -> str:
        outline = outline_of(self)
        lines = [f"<wazn report: {outline.title}"]
        for section in outline.sections:
            if verdicts := [answer.verdict for answer in section.answers if answer.verdict]:
                lines.append(f" {section.question} {first_few(verdicts, 3)}")
        return "\n".join(lines) + ">"

    def _repr_html_(self) -> str:
        return render_summary(outline_of(self))


def load_report(path: str | Path) -> Report:
    """The findings of a report: a folder, a zip file, or a deposit that holds one report.

    This doesn't check the signature; `verify` does.
    """
    return Report(**vars(load_findings(Path(path).expanduser())))


def _named[Part](parts: Mapping[str, Part], name: str, kind: str) -> Part:
    """`layers` finds `layers-1` if there is no `layers-2`, and `_` stands for `-`."""
    wanted = name.replace("_", "-")
    if wanted not in parts and f"{wanted}-2" not in parts:
        wanted += "-1"
    if wanted not in parts:
        raise InputError(
            f"The report has no {kind} {name!r}. It has: {first_few(parts, 50) or 'none'}."
        )
    return parts[wanted]


def _identifier(heading: str) -> str:
    """`95% interval low` is `interval_low`. A class's name is left as it is."""
    if heading.startswith("Read as ") or heading.endswith(" F1"):
        return heading
    return re.sub(r"\W+", "_", heading.replace("Δ", "delta").replace("95% ", "").lower())
