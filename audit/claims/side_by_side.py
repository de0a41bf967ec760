"""Set recomputed figures beside the published ones."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

import numpy as np

from wazn.audit.claims.arithmetic import needs_unstated_runs
from wazn.audit.claims.ledger import decided, extent, unchecked
from wazn.audit.claims.printed import Printed
from wazn.audit.claims.recompute import Values, unstated
from wazn.audit.claims.rows import Claim
from wazn.audit.claims.schema import Row
from wazn.packages.arrays import Floats
from wazn.packages.report.findings import Check

_OF_THE_SELECTED = ("accuracy", "macro_f1")
_OF_THE_CONTEST = ("control_mean", "control_sd", "difference", "percentile", "macro_f1_difference")
_ONLY_FOR_CONTROLS = ("the control pool", "the kind of SD", "the random layers")


def compare_row(claim: Claim, numberings: Sequence[Values], bundle: str) -> Iterator[Check]:
    """A figure holds only if every plausible protocol gives it, and fails only if none can.

    `numberings` has the row's values for each way to number its layers, ours first.
    """
    for key, figure in _published(claim.row):
        name = f"{claim.id}/{key}@{bundle}"
        if not all(key in values for values in numberings):
            reason = "It needs the number of controls, or a class of this name."
            yield unchecked(name, figure, reason)
            continue
        unit = {"wins": 1, "percentile": 100}.get(key, claim.scale)
        values, *renumbered = (values[key] * unit for values in numberings)
        low, high = float(values.min()), float(values.max())
        computed, over = extent(low, high), _what_is_open(claim, key, values)
        if figure.meets(low) and figure.meets(high):
            reason = "The paper's protocol gives it on this bundle."
            yield decided(name, figure, computed, True, reason)
        elif figure.meets(low, high):
            yield unchecked(name, figure, f"It lies within the plausible range.{over}", computed)
        elif excuse := _excuse(claim, figure, renumbered):
            yield unchecked(name, figure, f"It is not reproduced, but {excuse}.{over}", computed)
        else:
            takes_c = claim.protocol.probe == "logistic" and not claim.protocol.c
            reason = f"The paper's protocol{', with C = 1,' * takes_c} doesn't give it.{over}"
            yield decided(name, figure, computed, False, reason)


def _what_is_open(claim: Claim, key: str, values: Floats) -> str:
    choices = [
        choice
        for choice in unstated(claim)
        if key not in _OF_THE_SELECTED or choice not in _ONLY_FOR_CONTROLS
    ]
    text = f" The paper leaves open {', '.join(choices)}." if choices else ""
    if len(values) > 100:
        middle = np.quantile(values, [0.025, 0.975])
        text += f" 95% of draws give {middle[0]:.4g} to {middle[1]:.4g}."
    return text


def _excuse(claim: Claim, figure: Printed, renumbered: Sequence[Floats]) -> str | None:
    """Why a right paper may still differ from our fits."""
    protocol = claim.protocol
    if protocol.assumed:
        return f"we had to assume {', '.join(protocol.assumed)}"
    # Our probes have one optimum, so runs that differ must vary something that we can't know.
    if (protocol.runs or 1) > 1:
        return f"it is a mean of {protocol.runs} runs, whose seeds or splits we can't repeat"
    if needs_unstated_runs(claim):
        return "the row may be a mean of runs, whose seeds or splits we can't repeat"
    if claim.row.condition:
        return "its condition may mean more than a position and a prompt"
    if protocol.probe is None:
        return "the paper's probe may be of a kind that we don't fit"
    if any(figure.meets(float(values.min()), float(values.max())) for values in renumbered):
        return "it fits if the paper calls the first block 1. Give `first_layer`"
    return None


def _published(row: Row) -> Iterator[tuple[str, Printed]]:
    figures = {key: getattr(row, key) for key in (*_OF_THE_SELECTED, *_OF_THE_CONTEST)}
    figures["wins"] = row.wins and Printed(Decimal(row.wins[0]))
    for entry in row.classes:
        for metric in ("precision", "recall", "f1"):
            figures[f"{entry.name.casefold()}/{metric}"] = getattr(entry, metric)
    return ((key, figure) for key, figure in figures.items() if figure)
