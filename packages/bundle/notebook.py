"""A bundle as a notebook shows it."""

from collections.abc import Mapping
from html import escape
from typing import TYPE_CHECKING, Any

from wazn.packages.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd

_FIRST_COLUMNS = ("id", "surface", "split", "group")


def items_frame(items: Table) -> pd.DataFrame:
    """Text stays text, so that a label `NA` or `1` is kept. An empty cell is a missing value."""
    import pandas as pd

    names = dict.fromkeys([*(name for name in _FIRST_COLUMNS if name in items), *items.columns])
    return pd.DataFrame({name: [cell or None for cell in items[name]] for name in names})


def html_outline(name: str, model: object, outline: Mapping[str, Any]) -> str:
    """A small table. Every value comes from the file, and so is escaped."""
    splits = ", ".join(f"{count:,} {split}" for split, count in outline["splits"].items())
    facts = {
        "Bundle": name,
        "Model": model or "not stated",
        "Items": f"{outline['items']:,}: {splits}",
        "Columns": ", ".join(outline["columns"]),
    }
    if outline["states"]:
        facts["Layers"] = f"{outline['layers']} of width {outline['width']:,}"
        facts["States"] = ", ".join(outline["states"])
    left = 'style="text-align: left"'
    rows = (
        f"<tr><th {left}>{k}</th><td {left}>{escape(str(v))}</td></tr>" for k, v in facts.items()
    )
    return f"<table>{''.join(rows)}</table>"
