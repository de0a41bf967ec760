"""What a causal model predicts: log-probabilities and greedy text, for many prompts at once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wazn.builder.capture.context import Context, open_context
from wazn.builder.capture.model import Model
from wazn.builder.capture.trie import Batch, pack

Ids = tuple[int, ...]

_SCORING, _GENERATING = (256, 128), (512, 64)
"""A batch's tokens beside those of the longest prompt, and its prompts."""


@dataclass(frozen=True)
class Prediction:
    """The logits at a prompt's final token, and the log-probability of the expected answer."""

    logits: NDArray[np.float32]
    log_normaliser: float
    answer_logprob: float


def scoring_batches(
    model: Model, pairs: Sequence[tuple[Ids, Ids]], longest: int
) -> Iterator[Batch]:
    """The batches that `predict` evaluates."""
    return _pack((prompt + answer[:-1] for prompt, answer in pairs), model, longest, _SCORING)


def generating_batches(model: Model, prompts: Sequence[Ids], longest: int) -> Iterator[Batch]:
    """The batches that `generate` starts from."""
    return _pack(prompts, model, longest, _GENERATING)


def predict(
    model: Model, pairs: Sequence[tuple[Ids, Ids]], longest: int, threads: int | None = None
) -> Iterator[list[Prediction]]:
    """For consecutive runs of (prompt, answer) pairs, none of them longer than `longest`."""
    remaining = iter(pairs)
    with open_context(model, *_limits(model, longest, _SCORING), threads) as context:
        for batch in scoring_batches(model, pairs, longest):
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
    limits = _limits(model, longest, _GENERATING)
    with open_context(model, *limits, threads, growth=max_tokens) as context:
        for batch in generating_batches(model, prompts, longest):
            yield _continue(context, batch, max_tokens, one_line)


def _limits(model: Model, longest: int, room: tuple[int, int]) -> tuple[int, int]:
    return longest + room[0], 1 if model.recurrent else room[1]


def _pack(
    texts: Iterable[Ids], model: Model, longest: int, room: tuple[int, int]
) -> Iterator[Batch]:
    capacity, most = _limits(model, longest, room)
    return pack(texts, capacity, True, most)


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
