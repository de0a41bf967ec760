"""Copy a bundle's contents and values into a new one, in bounded memory."""

import math
from collections.abc import Iterator
from itertools import pairwise

from wazn.packages.bundle.contents import Contents, Tokens
from wazn.packages.bundle.reader import Bundle
from wazn.packages.bundle.writer import BundleWriter

_VALUES_AT_ONCE = 1 << 23


def contents_of(bundle: Bundle) -> Contents:
    """All but its states and behaviour."""
    tokens = []
    if bundle.has("tokens"):
        ids, offsets, spans = (
            bundle.array(f"tokens/{n}").tolist() for n in ("ids", "offsets", "span")
        )
        tokens = [
            Tokens(tuple(ids[a:b]), tuple(span))
            for (a, b), span in zip(pairwise(offsets), spans, strict=False)
        ]
    shape = (bundle.views, bundle.layers, bundle.width)
    rows = bundle.rows.tolist()
    return Contents(bundle.items, rows, bundle.provenance, *shape, tokens, version=bundle.version)


def copy_behaviour(bundle: Bundle, writer: BundleWriter, starts: dict[str, int]) -> None:
    """Append each dataset at its entry of `starts`, which moves on. Skip what is stored."""
    for name in bundle.names("behaviour"):
        path, start = f"behaviour/{name}", starts.get(name, 0)
        count, *inner = bundle.shape(path)
        for rows in _runs(writer.behaviour_written(name) - start, count, math.prod(inner)):
            writer.append_behaviour(name, {name: bundle.array(path, rows)})
        starts[name] = start + count


def copy_states(bundle: Bundle, writer: BundleWriter, start: int = 0) -> None:
    """Append its rows as those from `start` on. Skip what is stored."""
    for rows in _runs(writer.rows_written - start, bundle.row_count, bundle.layers * bundle.width):
        writer.append({v: bundle.array(f"states/{v}", (slice(None), rows)) for v in bundle.views})


def _runs(first: int, count: int, width: int) -> Iterator[slice]:
    step = max(1, _VALUES_AT_ONCE // max(width, 1))
    return (slice(start, min(start + step, count)) for start in range(first, count, step))
