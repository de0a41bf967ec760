"""Checks that need no counts: sizes, layers, parameters, and the range of other scores."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

from wazn.audit.claims.ledger import decided, unchecked
from wazn.audit.claims.rows import Claim
from wazn.audit.claims.schema import Claims
from wazn.packages.report.findings import Check


def check_set_up(claims: Claims, table: Sequence[Claim]) -> Iterator[Check]:
    """The split sizes, the listed layers and the LoRA parameter count."""
    yield from _split_sizes(claims, has_folds=any(c.protocol.folds not in (None, 1) for c in table))
    for claim in table:
        yield from _layers(claim, claims.described(claim.row.model).layers)
    if (lora := claims.lora) and lora.parameters:
        name = "lora-parameters"
        count = claims.described(lora.model).adapter_parameters(
            len(set(lora.layers)), lora.modules, lora.rank
        )
        if count is None:
            reason = "It needs the model's width, heads and, for an MLP module, mlp_width."
            yield unchecked(name, lora.parameters, reason)
        else:
            reason = "Layers × rank × the sum of the modules' input and output widths."
            yield decided(name, lora.parameters, count, count == lora.parameters, reason)


def check_other_scores(claim: Claim) -> Iterator[Check]:
    """Scores that are no share of the test items, so that nearly any value is possible."""
    if figure := claim.row.macro_f1:
        name = f"{claim.id}/macro_f1"
        if figure.meets(Fraction(0), Fraction(claim.scale)):
            yield unchecked(name, figure, "Macro-F1 depends on the predictions: it needs a bundle.")
        else:
            yield decided(name, figure, None, False, f"It is not from 0 to {claim.scale}.")
    for key, figure in claim.row.scores.items():
        yield unchecked(f"{claim.id}/scores/{key}", figure, "wazn has no check for this score.")


def _split_sizes(claims: Claims, has_folds: bool) -> Iterator[Check]:
    name, data = "split-sizes", claims.data
    if not (data.items and data.train and data.test):
        return
    total = data.train + (data.dev or 0) + data.test
    if data.test == data.items and has_folds:
        yield decided(name, data.items, data.test, True, "The folds test every item once.")
    elif data.dev is None and total < data.items:
        yield unchecked(name, data.items, "It needs data.dev.")
    elif total != data.items and has_folds:
        yield unchecked(name, data.items, "The splits' sizes may differ from fold to fold.", total)
    else:
        yield decided(
            name, data.items, total, total == data.items, f"The splits add up to {total:,}."
        )


def _layers(claim: Claim, depth: int | None) -> Iterator[Check]:
    sets = [layers for layers in (claim.layers, *(claim.row.control_layers or ())) if layers]
    if not sets or (sets == [claim.layers] and len(sets[0]) == 1 and not (claim.row.k or depth)):
        return
    name, published = f"{claim.id}/layers", ", ".join(map(str, sets[0]))
    k, first, highest = claim.k or len(sets[0]), claim.protocol.first_layer, max(map(max, sets))
    are_distinct = all(len(set(layers)) == len(layers) == k for layers in sets)
    if are_distinct and first is None and highest == depth:
        reason = f"There is a layer {depth} only if the first block is 1. Give `first_layer`."
        yield unchecked(name, published, reason)
        return
    fits = are_distinct and highest < (depth or math.inf) + (first or 0)
    what = f"{k} distinct layers" if k > 1 else "one layer"
    within = f" of the model's {depth}" if depth else ""
    reason = f"{'Each' if fits else 'Not every'} listed set is {what}{within}."
    yield decided(name, published, None, fits, reason)
