"""A copy of a bundle with its states in float16."""

from itertools import pairwise
from pathlib import Path

from wazn.packages.bundle.contents import Contents, Tokens
from wazn.packages.bundle.reader import Bundle
from wazn.packages.bundle.writer import write_bundle
from wazn.packages.errors import InputError

_VALUES_AT_ONCE = 1 << 23
_ANSWERS_AT_ONCE = 256


def write_float16(bundle: Bundle, output: Path) -> None:
    """Its provenance gains `derived_from`, the digest by which reports know the original."""
    tokens = []
    if bundle.has("tokens"):
        ids, offsets, spans = (
            bundle.array(f"tokens/{n}").tolist() for n in ("ids", "offsets", "span")
        )
        tokens = [
            Tokens(tuple(ids[a:b]), tuple(span))
            for (a, b), span in zip(pairwise(offsets), spans, strict=False)
        ]
    provenance = {"derived_from": bundle.digest, **bundle.provenance}
    contents = Contents(
        bundle.items,
        bundle.rows.tolist(),
        provenance,
        bundle.views,
        bundle.layers,
        bundle.width,
        tokens,
        "<f2",
    )
    try:
        with write_bundle(output, contents) as writer:
            names = bundle.names("behaviour")
            for start in range(
                0, len(bundle.array("behaviour/item")) if names else 0, _ANSWERS_AT_ONCE
            ):
                rows = slice(start, start + _ANSWERS_AT_ONCE)
                writer.append_behaviour(
                    "all", {n: bundle.array(f"behaviour/{n}", rows) for n in names}
                )
            step, count = (
                max(1, _VALUES_AT_ONCE // (bundle.layers * bundle.width)),
                contents.shape[1],
            )
            for start in range(0, count, step):
                rows = slice(start, min(start + step, count))
                writer.append(
                    {v: bundle.array(f"states/{v}", (slice(None), rows)) for v in bundle.views}
                )
    except InputError as error:
        raise InputError(
            f"{bundle.path} can't be stored in float16, which ends at 65,504. {error}"
        ) from error
