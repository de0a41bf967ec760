"""What every command that writes a report does around its own work."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wazn.audit.fitting.parallel import workers_at
from wazn.audit.fitting.resources import Resources
from wazn.audit.questions import answer_questions
from wazn.packages.errors import first_few
from wazn.packages.report.findings import Command
from wazn.reports.folder import reporting, software
from wazn.reports.names import Names
from wazn.reports.report import Report

log = logging.getLogger(__name__)


@contextmanager
def auditing(
    command: Command,
    settings: dict[str, Any],
    output: str | Path | None,
    key: str | Path | None,
    scheduler: str | None = None,
) -> Iterator[tuple[Report, Resources]]:
    """The block gathers the evidence. Then the questions are answered, and the report written."""
    found = Report(command=command, environment=software(), settings=settings)
    with reporting(found, output, key) as checkpoints:
        with workers_at(scheduler) as workers:
            yield found, Resources(workers, checkpoints)
        answer_questions(found)
        if unused := Names(found).unused():
            log.warning("--name is ignored for what the report lacks: %s.", first_few(unused))
