"""Set recomputed figures beside the published ones."""

from collections.abc import Iterator
from decimal import Decimal

import numpy as np

from wazn.audit.claims.ledger import decided, extent, unchecked
from wazn.audit.claims.printed import Printed
from wazn.audit.claims.recompute import Values, unstated
from wazn.audit.claims.schema import Claims, Row
from wazn.reports.findings import Check

_MAIN = (
    "accuracy",
    "control_mean",
    "control_sd",
    "difference",
    "percentile",
    "macro_f1_difference",
)
_ONLY_FOR_CONTROLS = ("the control pool", "the kind of SD", "the random groups")


def compare_row(claims: Claims, row: Row, values: Values, bundle: str) -> Iterator[Check]:
    """A figure holds only if every plausible protocol gives it, and fails only if none can."""
    for key, figure in _published(row):
        name = f"{row.id}/{key}@{bundle}"
        if key not in values:
            yield unchecked(
                name, figure, "It needs the number of controls, or a class of this name."
            )
            continue
        own = values[key] * {"wins": 1, "percentile": 100}.get(key, claims.scale)
        low, high = float(own.min()), float(own.max())
        computed = extent(low, high)
        choices = [
            c for c in unstated(claims, row) if key != "accuracy" or c not in _ONLY_FOR_CONTROLS
        ]
        over = f" The paper leaves open {', '.join(choices)}." if choices else ""
        if len(own) > 100:
            middle = np.quantile(own, [0.025, 0.975])
            over += f" 95% of draws give {middle[0]:.4g} to {middle[1]:.4g}."
        if figure.meets(low) and figure.meets(high):
            yield decided(
                name, figure, computed, True, "The paper's protocol gives it on this bundle."
            )
        elif figure.meets(low, high):
            yield unchecked(name, figure, f"It lies within the plausible range.{over}", computed)
        elif assumed := claims.protocol.assumed:
            reason = f"It is not reproduced, but we had to assume {', '.join(assumed)}.{over}"
            yield unchecked(name, figure, reason, computed)
        else:
            yield decided(
                name, figure, computed, False, f"The paper's protocol doesn't give it.{over}"
            )


def _published(row: Row) -> Iterator[tuple[str, Printed]]:
    figures = {key: getattr(row, key) for key in _MAIN}
    figures["wins"] = row.wins and Printed(Decimal(row.wins[0]))
    for one in row.classes:
        figures |= {
            f"{one.name.casefold()}/{m}": getattr(one, m) for m in ("precision", "recall", "f1")
        }
    return ((key, figure) for key, figure in figures.items() if figure)
