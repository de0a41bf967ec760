"""A frozen model with LoRA adapters on some layers and a linear head."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import peft
import torch

from wazn.builder.llama.trie import pack
from wazn.packages.errors import InputError, first_few
from wazn.packages.lora_plan import Manifest

_TOKENS_AT_ONCE = 512
_MLP = ("gate_proj", "up_proj", "down_proj")


@dataclass(frozen=True, order=True)
class Example:
    """The head sees the mean state of the last `pooled` tokens."""

    ids: tuple[int, ...]
    pooled: int
    label: int


@dataclass(frozen=True)
class Classifier:
    """Get one from `adapted`."""

    body: Any
    head: torch.nn.Linear
    adapters: list[torch.nn.Parameter]
    share_prefixes: bool

    def logits(self, examples: Sequence[Example]) -> Iterator[tuple[list[int], torch.Tensor]]:
        """Yield (indices into `examples`, their logits), in passes of bounded size.

        A pass is one row: a prefix trie whose mask lets a token see its ancestors alone. That
        equals a padded batch, without the padding and with each common prefix computed once.
        """
        order = sorted(range(len(examples)), key=examples.__getitem__)
        capacity = _TOKENS_AT_ONCE + max(len(example.ids) for example in examples)
        remaining, device = iter(order), self.head.weight.device
        for batch in pack((examples[i].ids for i in order), capacity, self.share_prefixes):
            indices = [index for _, index in zip(batch.paths, remaining, strict=False)]
            member = torch.zeros(len(batch.paths), len(batch.tokens))
            pooling = torch.zeros_like(member)
            for row, (path, index) in enumerate(zip(batch.paths, indices, strict=True)):
                member[row, path] = 1
                pooling[row, path[-examples[index].pooled :]] = 1 / examples[index].pooled
            states = self.body(
                input_ids=torch.tensor([batch.tokens], device=device),
                position_ids=torch.tensor([batch.positions], device=device),
                attention_mask=(member.T @ member).tril().bool()[None, None].to(device),
                use_cache=False,
            ).last_hidden_state[0]
            yield indices, self.head(pooling.to(device) @ states.float())


@contextmanager
def adapted(body: Any, manifest: Manifest, classes: int, seed: int) -> Iterator[Classifier]:
    """Put new adapters on `body` for the while. A seed's head is the same in every condition."""
    torch.manual_seed(seed)
    head = torch.nn.Linear(body.config.hidden_size, classes).to(body.device)
    body.requires_grad_(False)
    wrapped = None
    if manifest.layers:
        config = peft.LoraConfig(
            r=manifest.rank,
            lora_alpha=manifest.alpha,
            lora_dropout=manifest.dropout,
            target_modules=_planned_modules(manifest),
        )
        wrapped = peft.get_peft_model(body, config)
    try:
        # With dropout, every example must draw its own mask, so none may share a token.
        yield Classifier(body, head, planned_parameters(body, manifest), not manifest.dropout)
    finally:
        if wrapped is not None:
            wrapped.unload()


def planned_parameters(body: Any, manifest: Manifest) -> list[torch.nn.Parameter]:
    """The parameters that train, which must be exactly the planned adapters."""
    training = {name: p for name, p in body.named_parameters() if p.requires_grad}
    planned = {
        f"{m}.lora_{side}.default.weight" for m in _planned_modules(manifest) for side in "AB"
    }
    count = sum(parameter.numel() for parameter in training.values())
    if training.keys() != planned or count != manifest.expected_adapter_parameters:
        raise InputError(
            f"{manifest.condition} would train {count:,} adapter parameters, and the plan has "
            f"{manifest.expected_adapter_parameters:,}. Unplanned or missing: "
            f"{first_few(sorted(training.keys() ^ planned), 3) or 'none'}."
        )
    return list(training.values())


def _planned_modules(manifest: Manifest) -> list[str]:
    return [
        f"layers.{layer}.{'mlp' if module in _MLP else 'self_attn'}.{module}"
        for layer in manifest.layers
        for module in manifest.modules
    ]
