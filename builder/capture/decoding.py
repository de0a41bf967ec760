"""What a causal model predicts: log-probabilities and greedy text, for many prompts at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wazn.builder.capture.context import Context, open_context
from wazn.builder.capture.model import Model
from wazn.builder.capture.trie import Batch, pack

Ids = tuple[int, ...]

_GENERATED_AT_ONCE = 64


@dataclass(frozen=True)
class Prediction:
    """The logits at a prompt's final token, and the log-probability of the expected answer."""

    logits: NDArray[np.float32]
    log_normaliser: float
    answer_logprob: float


def predict(
    model: Model, pairs: Sequence[tuple[Ids, Ids]], longest: int, threads: int | None = None
) -> Iterator[list[Prediction]]:
    """For consecutive runs of (prompt, answer) pairs, none of them longer than `longest`."""
    remaining, capacity = iter(pairs), longest + 256
    most = 1 if model.recurrent else 128
    with open_context(model, capacity, most, threads) as context:
        for batch in pack((prompt + answer[:-1] for prompt, answer in pairs), capacity, True, most):
            own = [
                (path[len(p) - 1 :], a)
                for path, (p, a) in zip(batch.paths, remaining, strict=False)
            ]
            outputs = sorted({node for nodes, _ in own for node in nodes})
            context.clear()
            context.evaluate(batch, outputs)
            total = {node: _log_sum_exp(context.logits(node)) for node in outputs}
            yield [
                Prediction(
                    context.logits(nodes[0]).copy(),
                    total[nodes[0]],
                    sum(
                        float(context.logits(n)[t]) - total[n]
                        for n, t in zip(nodes, answer, strict=True)
                    ),
                )
                for nodes, answer in own
            ]


def generate(
    model: Model,
    prompts: Sequence[Ids],
    longest: int,
    max_tokens: int,
    one_line: bool,
    threads: int | None = None,
) -> Iterator[list[Ids]]:
    """Greedy continuations for consecutive runs of prompts.

    One ends before an end-of-text token or, with `one_line`, at the end of its first line of text.
    """
    capacity, most = longest + 512, 1 if model.recurrent else _GENERATED_AT_ONCE
    with open_context(model, capacity, most, threads, growth=max_tokens) as context:
        for batch in pack(prompts, capacity, True, most):
            yield _continue(context, batch, max_tokens, one_line)


def _continue(context: Context, prompts: Batch, max_tokens: int, one_line: bool) -> list[Ids]:
    tokenizer, step = context.model.tokenizer, prompts
    texts: list[Ids] = [()] * len(prompts.paths)
    nodes = {sequence: path[-1] for sequence, path in enumerate(prompts.paths)}
    context.clear()
    while nodes:
        context.evaluate(step, list(nodes.values()))
        chosen = {sequence: int(context.logits(node).argmax()) for sequence, node in nodes.items()}
        step, nodes = Batch(), {}
        for sequence, token in chosen.items():
            if tokenizer.ends_text(token):
                continue
            texts[sequence] = text = (*texts[sequence], token)
            if len(text) < max_tokens and not (
                one_line and b"\n" in tokenizer.spell(text).lstrip()
            ):
                nodes[sequence] = len(step.tokens)
                step.tokens.append(token)
                step.positions.append(len(prompts.paths[sequence]) + len(text) - 1)
                step.sequences.append([sequence])
    return texts


def _log_sum_exp(logits: NDArray[np.float32]) -> float:
    top = logits.max()
    return float(top + np.log(np.exp(logits - top).sum(dtype=np.float64)))
