"""The frozen plan of a LoRA pilot and the results of its runs, which both tools read."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from wazn.packages import sealing
from wazn.packages.errors import InputError, first_few
from wazn.packages.report.files import read_json
from wazn.packages.runtime.digests import file_sha256
from wazn.packages.runtime.toml_files import Section, validate

VERSION = 1

Count = Annotated[int, Field(gt=0, le=10**7)]
Index = Annotated[int, Field(ge=0, le=2**31)]
Name = Annotated[str, Field(pattern="^[a-z0-9-]{1,40}$")]
Text = Annotated[str, Field(min_length=1)]
Module = Literal["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]


class Shape(Section):
    """As much of a model's shape as is known."""

    layers: Count | None = None
    width: Count | None = None
    heads: Count | None = None
    kv_heads: Count | None = None
    head_dim: Count | None = None
    mlp_width: Count | None = None

    def adapter_parameters(self, layers: int, modules: tuple[Module, ...], rank: int) -> int | None:
        """Layers × rank × the modules' input and output widths; None if a width is unknown."""
        if not self.width or not self.heads:
            return None
        head = self.head_dim or self.width // self.heads
        queries, keys = self.heads * head, (self.kv_heads or self.heads) * head
        widths = {"q_proj": queries, "o_proj": queries, "k_proj": keys, "v_proj": keys}
        others = [widths.get(module, self.mlp_width or 0) for module in set(modules)]
        return layers * rank * sum(self.width + other for other in others) if all(others) else None


class Rule(Section):
    """Success: above the controls' mean if `above_mean`, and strictly beating `beats` of them."""

    above_mean: bool
    beats: Index


class Protocol(Section):
    """All that the conditions share. No field has a default: what is not frozen is an error."""

    model: Text
    model_revision: Text
    tokenizer_revision: Text
    shape: Shape
    data_sha256: Text
    split_sha256: Text
    target: Text
    prompt: Text
    position: Literal["word-last", "word-mean", "final"]
    selection: Text
    modules: Annotated[tuple[Module, ...], Field(min_length=1)]
    rank: Count
    alpha: Count
    steps: Count
    backend: Literal["transformers+peft"]
    max_length: Count
    batch_size: Count
    gradient_accumulation: Count
    learning_rate: Annotated[float, Field(gt=0)]
    optimizer: Literal["adamw"]
    scheduler: Literal["linear", "cosine", "constant_with_warmup"]
    warmup_steps: Index
    weight_decay: Annotated[float, Field(ge=0)]
    max_grad_norm: Annotated[float, Field(gt=0)]
    dropout: Annotated[float, Field(ge=0, lt=1)]
    precision: Literal["float32", "bfloat16"]
    eval_every: Count
    checkpoint_policy: Literal["last-step"]
    early_stopping: Literal[False]
    seeds: Annotated[tuple[Index, ...], Field(min_length=1, max_length=100)]
    metric: Literal["macro_f1"]
    success_rule: Rule


class Manifest(Protocol):
    """One condition."""

    condition: Name
    role: Literal["selected", "control", "head-only"]
    layers: tuple[Index, ...]
    expected_adapter_parameters: Annotated[int, Field(ge=0)]

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds: one is there twice")
        if len(set(self.layers)) < len(self.layers) or max(self.layers, default=0) >= (
            self.shape.layers or 0
        ):
            raise ValueError(f"layers: they must be distinct, and below {self.shape.layers}")
        if bool(self.layers) == (self.role == "head-only"):
            raise ValueError("layers: the head-only condition has none, and every other has some")
        return self


class Contents(Section):
    """plan.json."""

    conditions: Annotated[tuple[Name, ...], Field(max_length=1_002)]
    our_choices: tuple[str, ...]
    frozen_scores: dict[str, float]
    data_url: str | None


class Run(Section):
    """What one condition gave with one seed."""

    plan_digest: str
    condition: Name
    seed: Index
    adapter_parameters: int
    head_parameters: int
    train_losses: list[float]
    dev_losses: list[tuple[int, float]]
    predictions: list[str]
    environment: dict[str, str]


@dataclass(frozen=True)
class Plan:
    """A plan whose conditions differ in their layers alone, and whose seal is whole."""

    digest: str
    index: Contents
    manifests: list[Manifest]

    @property
    def protocol(self) -> Protocol:
        return self.manifests[0]


def read_plan(folder: Path) -> Plan:
    """Read a plan, naming the first field that is missing or unmatched."""
    index = read_part(folder / "plan.json", "plan", Contents)
    manifests = [
        read_part(folder / f"manifests/{name}.json", "manifest", Manifest)
        for name in index.conditions
    ]
    check_matched(manifests, str(folder))
    sealing.require_intact(folder)
    return Plan(f"sha256:{file_sha256(folder / sealing.SUMS)}", index, manifests)


def check_matched(manifests: list[Manifest], source: str) -> None:
    """Refuse conditions that differ in anything but which layers they adapt."""
    roles = [one.role for one in manifests]
    if roles[:1] != ["selected"] or roles.count("selected") > 1 or "control" not in roles:
        raise InputError(
            f"{source}: role: the first condition is the selected one, and controls follow."
        )
    first = manifests[0]
    for one in manifests:
        unequal = [
            name for name in Protocol.model_fields if getattr(one, name) != getattr(first, name)
        ]
        if one.layers and len(one.layers) != len(first.layers):
            unequal.append("the number of layers")
        if unequal:
            raise InputError(
                f"{source}: {one.condition} differs from {first.condition} in {first_few(unequal)}."
            )
    for one in manifests:
        expected = one.shape.adapter_parameters(len(one.layers), one.modules, one.rank)
        if expected != one.expected_adapter_parameters:
            raise InputError(
                f"{source}: {one.condition}'s expected_adapter_parameters should be {expected}."
            )
    if len({frozenset(one.layers) for one in manifests}) < len(manifests):
        raise InputError(f"{source}: layers: two conditions have the same ones.")
    if first.success_rule.beats > roles.count("control"):
        raise InputError(f"{source}: success_rule.beats is more than there are controls.")


def read_part[S: Section](path: Path, kind: str, model: type[S]) -> S:
    """One of the JSON files of a plan or of its results."""
    document = read_json(path, f"wazn-lora-{kind}", VERSION)
    return validate(
        {k: v for k, v in document.items() if not k.startswith("format")}, model, str(path)
    )


def write_part(path: Path, kind: str, part: Section) -> None:
    """The inverse of `read_part`."""
    head: dict[str, Any] = {"format": f"wazn-lora-{kind}", "format_version": VERSION}
    path.parent.mkdir(exist_ok=True)
    text = json.dumps(head | part.model_dump(mode="json"), ensure_ascii=False, indent=1)
    path.write_bytes(f"{text}\n".encode())
