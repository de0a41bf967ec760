"""report.html: one file that needs no network and runs no script."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from wazn.reports import pilot, study_wording, wording
from wazn.reports.findings import Findings
from wazn.reports.study_tables import DATA_ONLY
from wazn.reports.tables import ReportTable

_LETTER = r"[\u0620-\u06ff\u0750-\u077f\ufb50-\ufdff\ufe70-\ufefc]"
_ARABIC = re.compile(rf"((?:[#\d][#.\d]*)?{_LETTER}(?:[ .#\d]*{_LETTER})*(?:\.?#|\d)*)")
_EXAMPLES = 8


@dataclass(frozen=True)
class Picture:
    """A finished figure, as SVG for the page and PDF for a paper."""

    name: str
    caption: str
    svg: bytes
    pdf: bytes


def render_page(
    found: Findings,
    tables: Mapping[str, ReportTable],
    pictures: Sequence[Picture],
    environment: Mapping[str, str],
) -> str:
    """The page's HTML. All text is escaped."""
    jinja = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters["text"] = _mark_arabic
    jinja.filters["base64"] = lambda data: base64.b64encode(data).decode()
    examples = {
        wording.subject(own): [
            (own.items["surface"][i], own.items["group"][i], own.classes[own.truth[i]])
            for i in range(0, len(own.truth), -(-len(own.truth) // _EXAMPLES))
        ]
        for own in found.predictions
        if own.contests
    }
    return jinja.get_template("report.html").render(
        found=found,
        tables=tables,
        pictures=pictures,
        examples=examples,
        environment=environment,
        wording=wording,
        study=study_wording,
        pilot=pilot,
        data_only=DATA_ONLY,
    )


def _mark_arabic(value: object) -> Markup:
    """Isolate each Arabic run, so that it reads right to left and leaves its neighbours alone."""
    parts = _ARABIC.split(str(value))
    isolated = Markup('<bdi lang="ar" dir="rtl">{}</bdi>')
    return Markup().join(isolated.format(p) if i % 2 else p for i, p in enumerate(parts))
