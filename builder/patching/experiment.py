"""What `wazn patch` is to do, once the prompts have been tokenised for a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from wazn.builder.capture.tokenising import tokenise
from wazn.builder.data.prompts import Prompt
from wazn.builder.llama.model import Model
from wazn.builder.patching.engine import Engine
from wazn.builder.patching.interventions import Trial
from wazn.packages.arrays import Floats
from wazn.packages.bundle import Position, Tokens
from wazn.packages.tables.table import Table


@dataclass(frozen=True)
class Experiment[Q]:
    engine: Engine[Q]
    items: Table
    prompts: Sequence[Tokens]
    position: Position
    """The bundle keeps the states of each item's prompt there."""
    bos_added: bool
    trials: Sequence[Trial[Q]]
    provenance: dict[str, Any]
    learn: Callable[[Callable[[int], Floats]], None] | None = None
    """To be called before any edit is made, with a function from a layer to [item, width]."""


def tokens_of_prompts(
    model: Model, prompts: Sequence[Prompt], places: Table, bos: bool | None
) -> tuple[list[Tokens], bool]:
    """A decoder's tokens, and whether a BOS was added. A closing token would end the text."""
    tokens, added = tokenise(model, prompts, places, bos)
    closing = len(model.tokenizer.closing)
    ends = (None if prompt.chat else -closing or None for prompt in prompts)
    return [Tokens(t.ids[:end], t.span) for t, end in zip(tokens, ends, strict=True)], added
