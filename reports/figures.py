"""All of a report's figures. They are the slowest part of it to write."""

from wazn.packages.report.findings import Findings
from wazn.packages.runtime.forks import map_in_forks
from wazn.reports.outline import outline_of

Figures = dict[str, dict[str, bytes]]
"""By each figure's name, its file of each kind."""


def figure_files(found: Findings) -> Figures:
    if not (charts := outline_of(found).charts):
        return {}  # as for a check of printed numbers, which is spared matplotlib's import
    from wazn.reports.render.drawing import picture_files

    return dict(zip(charts, map_in_forks(picture_files, list(charts.values())), strict=True))
