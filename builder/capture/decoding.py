"""What a causal model predicts: log-probabilities and greedy text, for many prompts at once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from wazn.builder.capture.context import Context, open_context
from wazn.builder.capture.model import Model
from wazn.builder.capture.trie import Batch, pack

Ids = tuple[int, ...]

_SCORING, _GENERATING = (256, 128), (512, 64)
"""A batch's tokens beside those of the longest prompt, and its prompts."""
_PADDING = 64 + 256
"""The most that the sizes of a batch, and then of the cache, are rounded up by."""


@dataclass(frozen=True)
class Prediction:
    """The logits at a prompt's final token, and the log-probability of the expected answer."""

    logits: NDArray[np.float32]
    log_normaliser: float
    answer_logprob: float


@dataclass(frozen=True)
class Decoder:
    """A causal model, for texts of up to `longest` tokens."""

    model: Model
    longest: int
    shared_prefixes: bool
    """If not, each prompt is run alone."""
    threads: int | None = None

    def scoring_batches(self, pairs: Sequence[tuple[Ids, Ids]]) -> Iterator[Batch]:
        """The batches that `predict` evaluates."""
        return self._pack((prompt + answer[:-1] for prompt, answer in pairs), _SCORING)

    def generating_batches(self, prompts: Sequence[Ids], max_tokens: int) -> Iterator[Batch]:
        """The batches that `generate` starts from."""
        return self._pack(prompts, self._generating_room(max_tokens))

    def predict(self, pairs: Sequence[tuple[Ids, Ids]]) -> Iterator[list[Prediction]]:
        """For consecutive runs of (prompt, answer) pairs."""
        remaining = iter(pairs)
        with open_context(self.model, *self._limits(_SCORING), self.threads) as context:
            for batch in self.scoring_batches(pairs):
                yield _score(context, batch, list(islice(remaining, len(batch.paths))))

    def generate(
        self, prompts: Sequence[Ids], max_tokens: int, one_line: bool
    ) -> Iterator[list[Ids]]:
        """Greedy continuations for consecutive runs of prompts.

        Each ends before an end-of-text token or, with `one_line`, with its first line of text.
        """
        limits = self._limits(self._generating_room(max_tokens))
        with open_context(self.model, *limits, self.threads, growth=max_tokens) as context:
            for batch in self.generating_batches(prompts, max_tokens):
                yield _continue(context, batch, max_tokens, one_line)

    def _generating_room(self, max_tokens: int) -> tuple[int, int]:
        tokens, prompts = _GENERATING
        free = self.model.short_context - self.longest - tokens - _PADDING
        return tokens, max(1, min(prompts, free // max_tokens))

    def _limits(self, room: tuple[int, int]) -> tuple[int, int]:
        return self.longest + room[0], room[1] if self.shared_prefixes else 1

    def _pack(self, texts: Iterable[Ids], room: tuple[int, int]) -> Iterator[Batch]:
        capacity, most = self._limits(room)
        return pack(texts, capacity, True, most)


def _score(context: Context, batch: Batch, pairs: Sequence[tuple[Ids, Ids]]) -> list[Prediction]:
    predicting = [
        (path[len(prompt) - 1 :], answer)
        for path, (prompt, answer) in zip(batch.paths, pairs, strict=True)
    ]
    outputs = sorted({node for nodes, _ in predicting for node in nodes})
    context.clear()
    context.evaluate(batch, outputs)
    total = {node: log_sum_exp(context.logits(node)) for node in outputs}
    return [
        Prediction(
            context.logits(nodes[0]).copy(),
            total[nodes[0]],
            sum(float(context.logits(n)[t]) - total[n] for n, t in zip(nodes, answer, strict=True)),
        )
        for nodes, answer in predicting
    ]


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


def log_sum_exp(logits: NDArray[np.float32]) -> float:
    top = logits.max()
    return float(top + np.log(np.exp(logits - top).sum(dtype=np.float64)))
