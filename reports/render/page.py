"""report.html: one file that needs no network and runs no script."""

import base64
import re
from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import Markup

from wazn.packages.report.findings import Findings
from wazn.reports.names import stated
from wazn.reports.outline import Outline
from wazn.reports.render.markup import ARABIC_LETTER as _LETTER
from wazn.reports.render.methods import cited, plain_methods
from wazn.reports.section import COLUMN

if TYPE_CHECKING:
    from jinja2 import Template

Figures = dict[str, dict[str, bytes]]
"""By each figure's name, its file of each kind."""

_ARABIC = re.compile(rf"((?:[#\d][#.\d]*)?{_LETTER}(?:[ .#\d]*{_LETTER})*(?:\.?#|\d)*)")


def render_page(found: Findings, outline: Outline, figures: Figures) -> str:
    """The page's HTML."""
    return _template("report.html").render(found=found, outline=outline, figures=figures)


def render_summary(outline: Outline) -> str:
    """A fragment for a notebook, with the answers alone."""
    return _template("summary.html").render(outline=outline)


def _template(name: str) -> Template:
    """All text is escaped."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    jinja = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters["text"] = _mark_arabic
    jinja.filters |= {"paragraph": plain_methods, "cited": cited}
    jinja.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return jinja.get_template(name, globals={"stated": stated, "column_width": COLUMN})


def _mark_arabic(value: object) -> Markup:
    """Isolate each Arabic run, so that it reads right to left and leaves its neighbours alone."""
    parts = _ARABIC.split(str(value))
    isolated = Markup('<bdi lang="ar" dir="rtl">{}</bdi>')
    return Markup().join(isolated.format(p) if i % 2 else p for i, p in enumerate(parts))
