"""`wazn adapt plan`: freeze a pilot before any of it is run."""

import math
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, Literal

from pydantic import Field

from wazn.builder.adapt.from_report import draft_from_report
from wazn.packages import sealing, splits
from wazn.packages.arguments import one_or_more
from wazn.packages.errors import InputError
from wazn.packages.lora_plan import (
    Contents,
    Index,
    Manifest,
    Plan,
    Protocol,
    check_matched,
    read_plan,
    write_part,
)
from wazn.packages.runtime.digests import seeded_hash
from wazn.packages.runtime.publish import check_new, published
from wazn.packages.runtime.toml_files import Section, locate, read_toml, validate
from wazn.packages.sealing.signatures import load_signer
from wazn.packages.tables.files import write_json_lines
from wazn.packages.tables.table import column_name

ITEMS = "items.jsonl"


class Draft(Section):
    """A plan as TOML, before its controls are drawn (see docs/reference/lora.md)."""

    from_paper: tuple[str, ...] = ()
    layers: Annotated[tuple[Index, ...], Field(min_length=1)]
    controls: Annotated[int, Field(ge=1, le=1_000)]
    control_pool: Literal["unselected", "all"]
    control_seed: int
    data_url: str | None = None
    protocol: Protocol


def plan_pilot(
    source: str | Path,
    output: str | Path,
    *,
    model: str | None = None,
    data: str | Path | None = None,
    layers: int | Sequence[int] | None = None,
    k: int = 4,
    bundle: str | None = None,
    target: str | None = None,
    position: str | None = None,
    changes: Mapping[str, Any] | None = None,
    key: str | Path | None = None,
) -> Plan:
    """Write a signed plan with a manifest for each condition.

    `source` is `geometry-pilot`, a TOML draft, or a report, which gives its model, data and
    selected group of `k` layers. `bundle`, `target` and `position` choose among a report's audits;
    for a draft, the last two replace its own. `data`, a table or a bundle, is copied into the plan
    as items. `changes` replaces any of a draft's keys.
    """
    check_new(output := Path(output), folder=True)
    is_report = Path(source).is_dir()
    draft = read_toml(
        locate("geometry-pilot" if is_report else source, Path(__file__).parent), Draft
    )
    original = draft.protocol.model_dump(mode="json") | draft.model_dump(
        mode="json", exclude={"protocol"}
    )
    values, dev_scores = dict(original), list[float]()
    if is_report:
        found, dev_scores = draft_from_report(Path(source), k, bundle, target, position)
        values |= found
    else:
        replaced = {"target": target and column_name(target), "position": position}
        values |= {name: value for name, value in replaced.items() if value}
    if layers is not None and (stated := one_or_more(layers)):
        values |= {"layers": sorted(stated), "selection": "Stated by the plan's author."}
    values |= {name: value for name, value in (changes or {}).items() if value is not None}
    if model or is_report:
        from wazn.builder.adapt.inputs import pin_model

        if not (name := model or values["model"]):
            raise InputError(f"{source} names no model. Give one with --model.")
        pinned = pin_model(name)
        values |= {"model": pinned.files.name, "shape": pinned.shape.model_dump()}
        values |= dict.fromkeys(("model_revision", "tokenizer_revision"), pinned.revision)
    signer = load_signer(key)
    with published(output, folder=True) as folder:
        if data is not None:
            values |= _embed(Path(data), folder / ITEMS, values, must_match=is_report)
        draft = _as_draft(values, str(source))
        manifests = _manifests(draft, str(source))
        kept = {name for name in draft.from_paper if values.get(name) == original.get(name)}
        contents = Contents(
            conditions=tuple(one.condition for one in manifests),
            our_choices=(
                *sorted(values.keys() - kept - {"from_paper", "data_url"}),
                "control_groups",
            ),
            frozen_scores={
                one.condition: fmean(dev_scores[layer] for layer in one.layers)
                for one in manifests
                if one.layers and len(dev_scores) == one.shape.layers
            },
            data_url=draft.data_url,
        )
        write_part(folder / "plan.json", "plan", contents)
        for one in manifests:
            write_part(folder / "manifests" / f"{one.condition}.json", "manifest", one)
        sealing.seal(folder, signer)
    return read_plan(output)


def _embed(data: Path, target: Path, values: Mapping[str, Any], must_match: bool) -> dict[str, Any]:
    from wazn.builder.adapt.inputs import load_items

    items, digest = load_items(data, values["target"])
    items.require(values["target"])
    pinned = {"data_sha256": digest, "split_sha256": splits.split_sha256(items)}
    if must_match and digest != values["data_sha256"]:
        raise InputError(f"{data} is not the bundle that the report is about.")
    write_json_lines(target, items)
    return pinned if digest == values["data_sha256"] else pinned | {"data_url": None}


def _as_draft(values: Mapping[str, Any], source: str) -> Draft:
    of_draft = {name: value for name, value in values.items() if name in Draft.model_fields}
    protocol = {name: value for name, value in values.items() if name not in of_draft}
    return validate(of_draft | {"protocol": protocol}, Draft, f"The plan from {source}")


def _manifests(draft: Draft, source: str) -> list[Manifest]:
    protocol = draft.protocol
    groups = {"selected": tuple(sorted(draft.layers))}
    groups |= {f"control-{n}": group for n, group in enumerate(_draw_controls(draft), 1)}
    manifests = []
    for name, layers in (groups | {"head-only": ()}).items():
        particular = {
            "condition": name,
            "role": "control" if name.startswith("control") else name,
            "layers": layers,
            "expected_adapter_parameters": protocol.shape.adapter_parameters(
                len(layers), protocol.modules, protocol.rank
            ),
        }
        manifests.append(
            validate(protocol.model_dump() | particular, Manifest, f"The plan from {source}")
        )
    check_matched(manifests, source)
    return manifests


def _draw_controls(draft: Draft) -> list[tuple[int, ...]]:
    """Distinct groups, uniform over the pool, and the same on every platform."""
    everywhere, k = draft.control_pool == "all", len(draft.layers)
    pool = [
        i for i in range(draft.protocol.shape.layers or 0) if everywhere or i not in draft.layers
    ]
    if (possible := math.comb(len(pool), k) - everywhere) < draft.controls:
        raise InputError(
            f"controls: there are only {max(possible, 0)} groups of {k}, not {draft.controls}."
        )
    drawn: list[tuple[int, ...]] = []
    for draw in count():
        tickets = {
            layer: seeded_hash(draft.control_seed, f"control {draw} {layer}") for layer in pool
        }
        group = tuple(sorted(sorted(pool, key=tickets.__getitem__)[:k]))
        if group not in drawn and set(group) != set(draft.layers):
            drawn.append(group)
        if len(drawn) == draft.controls:
            break
    return drawn
