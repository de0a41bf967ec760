"""From conditions and their stored predictions to contrasts. No bundle is needed for this."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from wazn.audit.contrast.matching import merged_groups, rows_if_alike
from wazn.audit.inference.contrasts import difference, judge_contrasts, swaps_for
from wazn.audit.inference.scoring import METRICS, HeldOut
from wazn.audit.inference.summaries import score
from wazn.audit.settings import Settings
from wazn.packages.arrays import Ints
from wazn.packages.errors import InputError
from wazn.packages.report.findings import Contender, Contrast, Predictions, ProbeName
from wazn.packages.tables.table import Table


class Pairing(NamedTuple):
    """Two conditions' answers on the same test items, as indices into `classes`."""

    test: HeldOut
    classes: Sequence[str]
    answers: Sequence[Ints]


def held_out(stored: Predictions, metric: str = "macro-f1") -> HeldOut:
    return HeldOut(
        stored.truth, stored.items["group"], stored.items.get("sentence"), METRICS[metric]
    )


def contender(
    stored: Predictions,
    name: str,
    layers: tuple[int, ...] = (),
    metric: str = "macro-f1",
    chosen_on_dev: bool = False,
) -> Contender:
    """The probe on `layers` or, with none, the system of this name."""
    answers, view = _answers(stored, name, layers), stored.view
    return Contender(
        stored.bundle,
        stored.target,
        position=view and view.position.value,
        name=name,
        score=score(held_out(stored, metric), answers),
        site=view and view.site.value,
        layers=layers,
        chosen_on_dev=chosen_on_dev,
        lexicality=stored.source.get("lexicality"),
    )


def condition_name(stored: Predictions, layers: Sequence[int], among: Sequence[Predictions]) -> str:
    """`pos, layer 6`, with the position and the site where those vary `among` the others."""
    views = zip(*(other.source["view"].split("/") for other in (stored, *among)), strict=True)
    varying = [parts[0] for parts in views if len(set(parts)) > 1]
    numbers = f"layer{'s' * (len(layers) > 1)} {'+'.join(map(str, layers))}"
    return ", ".join([stored.bundle, *varying, numbers])


def stored_for(condition: Contender, predictions: Sequence[Predictions]) -> Predictions:
    """The predictions that a condition's answers are among."""
    view = condition.site and f"{condition.position}/{condition.site}"
    source: dict[str, Any] = {"view": view} if view else {}
    if condition.lexicality:
        source |= {"kind": "word", "lexicality": condition.lexicality}
    for stored in predictions:
        if (stored.bundle, stored.target, stored.source) == (
            condition.bundle, condition.target, source,
        ):  # fmt: skip
            return stored
    raise InputError(f"It has no predictions of the condition {condition.name}.")


def contrasts_among(
    conditions: Sequence[Contender],
    predictions: Sequence[Predictions],
    settings: Settings,
    metric: str = "macro-f1",
) -> list[Contrast]:
    """One family, of every two conditions that have the same target and test items.

    Of another tool's systems, only the first is set against the others.
    """
    pairs = list(_pairs(conditions, predictions, metric))
    draws, family = swaps_for(len(pairs), settings.draws), []
    for a, b, (test, classes, answers) in pairs:
        rng = settings.rng(f"contrast {a.target}")
        gain = difference(test, answers[0], answers[1], classes, draws, rng)
        family.append(Contrast(a.name, b.name, a.target, metric, gain))
    return judge_contrasts(family, settings.margin)


def _pairs(
    conditions: Sequence[Contender], predictions: Sequence[Predictions], metric: str
) -> Iterator[tuple[Contender, Contender, Pairing]]:
    for a, b in combinations(conditions, 2):
        if a.target == b.target and (a.layers or a is conditions[0]):
            sides = [stored_for(condition, predictions) for condition in (a, b)]
            answers = [_answers(s, c.name, c.layers) for s, c in zip(sides, (a, b), strict=True)]
            if pairing := _paired(sides, answers, metric):
                yield a, b, pairing


def _paired(sides: Sequence[Predictions], answers: Sequence[Ints], metric: str) -> Pairing | None:
    if sides[0] is sides[1]:
        return Pairing(held_out(sides[0], metric), sides[0].classes, answers)
    tables = [Table({**s.items, "label": [s.classes[i] for i in s.truth]}) for s in sides]
    if (rows := rows_if_alike(tables, "label")) is None:
        return None
    tables = [table.take(shared) for table, shared in zip(tables, rows.tolist(), strict=True)]
    classes = sorted({*sides[0].classes, *sides[1].classes})
    truth = np.searchsorted(classes, tables[0]["label"])
    sentences = max((table.get("sentence") for table in tables), key=any)
    recoded = [
        np.searchsorted(classes, stored.classes)[said[shared]]
        for stored, said, shared in zip(sides, answers, rows, strict=True)
    ]
    test = HeldOut(truth, merged_groups(tables), sentences, METRICS[metric])
    return Pairing(test, classes, recoded)


def _answers(stored: Predictions, name: str, layers: tuple[int, ...]) -> Ints:
    probe = ProbeName.of(layers) if layers else name
    if probe not in stored.probes:
        raise InputError(f"Its predictions of {stored.target} lack {probe}.")
    return stored.probes[probe]
