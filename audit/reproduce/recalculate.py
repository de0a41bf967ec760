"""Compute a report's statistics again, from its stored predictions alone."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from wazn.audit.inference.comparison import ControlKind, judge_family
from wazn.audit.inference.scoring import HeldOut
from wazn.audit.inference.summaries import against_chance, compare, rival, score
from wazn.audit.settings import Settings
from wazn.audit.tasks.stored import probe_name
from wazn.reports.findings import Comparison, Predictions, Selection
from wazn.reports.records import as_json

Figure = tuple[str, Any, Any]
"""Where it stands in report.json, what the report says, and what we get."""


def recalculate(document: Mapping[str, Any], stored: Sequence[Predictions]) -> Iterator[Figure]:
    """Every figure of the report that follows from predictions."""
    given = document["settings"]
    settings = Settings(
        **{name: given[name] for name in ("seed", "draws", "margin") if name in given}
    )
    family: dict[int, Comparison] = {}
    for own in stored:
        test = HeldOut(own.truth, own.items["group"])
        yield from _single_probes(document, own, test, settings)
        for (index, row), names in zip(
            _rows(document, "comparisons", own), own.contests, strict=True
        ):
            selected, *controls = (own.probes[name] for name in names)
            kind: ControlKind = "fixed" if given.get("fixed_controls") else "sampled"
            kind = "all" if row["controls"]["exhaustive"] else kind
            about = (own.bundle, own.target)
            chosen = Selection(
                row["k"],
                tuple(row["layers"]),
                tuple(row["tied_layers"]),
                row["alpha"],
                system=row["system"],
            )
            family[index] = compare(
                about, test, own.classes, selected, np.stack(controls), kind, settings, chosen
            )
            for at, other in _rows(document, "rivals", own):
                if other["k"] == row["k"]:
                    layers = tuple(other["layers"])
                    theirs = own.probes[probe_name(layers) if layers else other["name"]]
                    ours = rival(
                        about, test, row["k"], other["name"], layers, selected, theirs, settings
                    )
                    yield from _leaves(f"rivals[{at}]", other, as_json(ours))
    judged = judge_family([family[index] for index in sorted(family)], settings.margin)
    yield from _leaves("comparisons", document["comparisons"], as_json(judged))


def agrees(figure: Figure) -> bool:
    """Equal, but for the last bits of a sum that another processor adds in another order."""
    _, stated, ours = figure
    if isinstance(stated, float) and isinstance(ours, float):
        return math.isclose(stated, ours, rel_tol=1e-9, abs_tol=1e-12)
    return bool(stated == ours)


def _single_probes(
    document: Mapping[str, Any], own: Predictions, test: HeldOut, settings: Settings
) -> Iterator[Figure]:
    probed = [
        (f"layers[{i}]", row, probe_name([row["layer"]]))
        for i, row in _rows(document, "layers", own)
    ]
    for index, curve in _rows(document, "curves", own):
        for key, name in [("points", probe_name), ("follow_ups", lambda layer: f"mlp {layer[0]}")]:
            probed += [
                (f"curves[{index}].{key}[{i}]", row, name([row["layer"]]))
                for i, row in enumerate(curve[key])
            ]
    if probed:
        predictions = np.stack([own.probes[name] for _, _, name in probed])
        chance = against_chance(test, predictions, np.array(own.items["row"], int), settings)
        for (place, row, _), answers, (_, p) in zip(probed, predictions, chance, strict=True):
            yield from _leaves(place, row, as_json(score(test, answers)) | {"p_chance": p})
    for index, row in _rows(document, "baselines", own):
        yield from _leaves(
            f"baselines[{index}]", row, as_json(score(test, own.probes[row["name"]]))
        )


def _rows(document: Mapping[str, Any], key: str, own: Predictions) -> list[tuple[int, Any]]:
    """The entries of a list in report.json that are about these predictions."""
    if (key == "curves") != ("kind" in own.source):
        return []
    about = {"bundle": own.bundle, "target": own.target}
    if key == "curves":
        about |= {name: own.source[name] for name in ("kind", "lexicality")}
        about["site"] = own.source["view"].split("/")[1]
    return [(i, row) for i, row in enumerate(document[key]) if about.items() <= row.items()]


def _leaves(place: str, stated: Any, ours: Any) -> Iterator[Figure]:
    if isinstance(ours, dict) and isinstance(stated, dict):
        for key, value in ours.items():
            yield from _leaves(f"{place}.{key}", stated.get(key), value)
    elif isinstance(ours, list) and isinstance(stated, list) and len(ours) == len(stated):
        for index, pair in enumerate(zip(stated, ours, strict=True)):
            yield from _leaves(f"{place}[{index}]", *pair)
    else:
        yield place, stated, ours
