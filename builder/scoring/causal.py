"""A decoder's log-probability of a text. Texts that begin alike share that work."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np

from wazn.builder.capture.batching import Batching
from wazn.builder.capture.continuing import log_sum_exp
from wazn.builder.capture.parallel import in_parallel
from wazn.builder.capture.states import context_bytes
from wazn.builder.llama.context import Context, open_context
from wazn.builder.llama.model import Model
from wazn.builder.llama.trie import Batch, pack
from wazn.builder.scoring.scorer import Span, Text
from wazn.packages.arrays import Floats
from wazn.packages.errors import InputError
from wazn.packages.runtime.environment import usable_processors


@dataclass(frozen=True)
class CausalScorer:
    """Get one from `causal_scorer`. Every token after the first is scored."""

    model: Model
    opening: tuple[int, ...]

    def described(self) -> dict[str, Any]:
        return {"method": "causal", "opening_tokens": self.opening}

    def encode(self, text: str, word: Span | None = None) -> Text:
        """The word is of no use here: what it agrees with may come after it."""
        ids = self.opening + self.model.tokenizer.encode(text, framed=False)
        return Text(ids, ((max(1, len(self.opening)), len(ids)),))

    def cost(self, text: Text) -> int:
        return len(text.ids)

    def score(
        self, jobs: Sequence[Sequence[Text]], batching: Batching, threads: int | None
    ) -> Generator[Floats]:
        memory = context_bytes(self.model, batching.tokens, batching.tokens, 0)
        worker = partial(self._open_worker, batching)
        yield from in_parallel(worker, jobs, len(jobs), threads or usable_processors(), memory)

    @contextmanager
    def _open_worker(self, batching: Batching) -> Iterator[Callable[[Sequence[Text], int], Floats]]:
        def evaluate(texts: Sequence[Text], threads: int) -> Floats:
            context.use_threads(threads)
            ordered = sorted(text for text in texts if text.scored)
            # Nothing is predicted from a text's last token, so the model never sees it.
            inputs = (text.ids[:-1] for text in ordered)
            remaining, scores = iter(ordered), dict.fromkeys(texts, 0.0)
            for batch in pack(
                inputs, batching.tokens, batching.shared_prefixes, batching.sequences
            ):
                scores |= _score_batch(context, batch, list(islice(remaining, len(batch.paths))))
            return np.array([scores[text] for text in texts])

        with open_context(self.model, batching.tokens, batching.sequences, 1) as context:
            yield evaluate


def causal_scorer(model: Model, bos: bool) -> CausalScorer:
    """`bos` adds a start token that the tokenizer doesn't, so that the first word counts too."""
    tokenizer = model.tokenizer
    if tokenizer.opening or not bos:
        return CausalScorer(model, tokenizer.opening)
    if tokenizer.text_start is None:
        raise InputError(
            f"{model.path.name} names no token that starts or ends a text, so a sentence's first "
            "token can't be scored. --no-bos leaves that token out."
        )
    return CausalScorer(model, (tokenizer.text_start,))


def _score_batch(context: Context, batch: Batch, texts: Sequence[Text]) -> dict[Text, float]:
    context.clear()
    context.evaluate(batch, list(range(len(batch.tokens))))
    normaliser = cache(lambda node: log_sum_exp(context.logits(node)))
    return {
        text: sum(
            float(context.logits(path[place - 1])[text.ids[place]]) - normaliser(path[place - 1])
            for place in range(*text.units[0])
        )
        for text, path in zip(texts, batch.paths, strict=True)
    }
