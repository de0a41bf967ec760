"""Train one condition with one seed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

import torch
import transformers
from torch.nn.functional import cross_entropy

from wazn.builder.adapt.classifier import Classifier, Example
from wazn.packages.errors import InputError
from wazn.packages.lora_plan import Protocol
from wazn.packages.runtime.digests import seeded_hash


@dataclass(frozen=True)
class Losses:
    """The loss of each step's batch, and the loss on dev at some steps. Dev decides nothing."""

    train: list[float]
    dev: list[tuple[int, float]]


def data_order(size: int, seed: int) -> Iterator[int]:
    """Epoch after epoch, in an order that depends on the seed alone."""
    for epoch in count():
        tickets = [seeded_hash(seed, f"epoch {epoch} {index}") for index in range(size)]
        yield from sorted(range(size), key=tickets.__getitem__)


def train(
    model: Classifier,
    protocol: Protocol,
    examples: Sequence[Example],
    dev: Sequence[Example],
    seed: int,
    advance: Callable[[int], None] = lambda _: None,
) -> Losses:
    """Take the planned number of optimizer steps."""
    parameters = [*model.adapters, *model.head.parameters()]
    optimizer = torch.optim.AdamW(
        parameters, protocol.learning_rate, weight_decay=protocol.weight_decay
    )
    scheduler = transformers.get_scheduler(
        protocol.scheduler, optimizer, protocol.warmup_steps, protocol.steps
    )
    order, losses = data_order(len(examples), seed), Losses([], [])
    for step in range(1, protocol.steps + 1):
        model.body.train()
        total = 0.0
        for _ in range(protocol.gradient_accumulation):
            batch = [examples[index] for index in islice(order, protocol.batch_size)]
            for indices, logits in model.logits(batch):
                labels = torch.tensor([batch[i].label for i in indices], device=logits.device)
                loss = cross_entropy(logits, labels, reduction="sum") / (
                    len(batch) * protocol.gradient_accumulation
                )
                loss.backward()
                total += loss.item()
        if not torch.nn.utils.clip_grad_norm_(parameters, protocol.max_grad_norm).isfinite():
            raise InputError(
                f"Training diverged at step {step}. A new plan needs a lower learning_rate."
            )
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
        losses.train.append(total)
        if dev and (step % protocol.eval_every == 0 or step == protocol.steps):
            labels = torch.tensor([example.label for example in dev])
            losses.dev.append((step, cross_entropy(evaluate(model, dev), labels).item()))
        advance(1)
    return losses


def evaluate(model: Classifier, examples: Sequence[Example]) -> torch.Tensor:
    """Logits, [example, class]."""
    model.body.eval()
    result = torch.empty(len(examples), model.head.out_features)
    with torch.no_grad():
        for indices, logits in model.logits(examples):
            result[indices] = logits.cpu()
    return result
