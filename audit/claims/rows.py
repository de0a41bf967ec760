"""A row of the paper's table, with all that the rest of the claims file says about it."""

from collections import Counter
from dataclasses import dataclass

from wazn.audit.claims.schema import Claims, Protocol, Row


@dataclass(frozen=True, eq=False)
class Claim:
    """One row, ready to check. Whatever is None, the paper leaves unstated."""

    id: str
    row: Row
    protocol: Protocol
    """The paper's, with the row's own task, runs, folds, position and prompt."""
    scale: int
    test: int
    items: int | None
    """The size of the dataset that the test items were taken from."""
    layers: tuple[int, ...] | None
    k: int | None
    controls: int | None


def claims_by_row(claims: Claims) -> list[Claim]:
    """The rows, each with an id that no other has."""
    short = Counter(_name(row, with_layers=not row.k) for row in claims.row)
    names = [_name(row, not row.k or short[_name(row, False)] > 1) for row in claims.row]
    repeats = Counter(names)
    return [
        _claim(claims, row, name if repeats[name] == 1 else f"{name}/row{number}")
        for number, (row, name) in enumerate(zip(claims.row, names, strict=True), 1)
    ]


def _layers(row: Row) -> tuple[int, ...] | None:
    return row.layers if row.layer is None else (row.layer,)


def _name(row: Row, with_layers: bool) -> str:
    layers = _layers(row) if with_layers else None
    listed = layers and "layer" + "s" * (len(layers) > 1) + "+".join(map(str, layers))
    parts = [row.model, row.task, row.condition or row.position, row.k and f"k{row.k}", listed]
    return "/".join(part for part in parts if part)


def _claim(claims: Claims, row: Row, name: str) -> Claim:
    data, layers = claims.data, _layers(row)
    stated = {key: getattr(row, key) for key in ("runs", "folds", "position", "prompt")}
    overrides = {key: value for key, value in (stated | {"target": row.task}).items() if value}
    protocol = claims.protocol.model_copy(update=overrides)
    test = row.test or data.test or 0
    items = data.items or (data.train and data.train + (data.dev or 0) + test)
    listed = row.control_layers and len(row.control_layers)
    # A row without controls may stand in a table whose other rows have them.
    is_contest = row.has_controls or row.control_sd or row.percentile or row.p or row.classes
    controls = protocol.controls or listed or (row.wins and row.wins[1])
    return Claim(
        id=name,
        row=row,
        protocol=protocol,
        scale=claims.scale,
        test=test,
        items=items if test == data.test else None,
        layers=layers,
        k=row.k or (len(layers) if layers else None),
        controls=(controls or None) if is_contest or row.k else None,
    )
