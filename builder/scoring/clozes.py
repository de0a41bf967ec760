"""From token ids with masks to log-probabilities at the masks."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import batched

import numpy as np

from wazn.builder.capture.batching import Batching, capture_jobs, plan_batches
from wazn.builder.capture.callback import StateCallback
from wazn.builder.capture.parallel import in_parallel
from wazn.builder.capture.states import context_bytes, evaluate_job
from wazn.builder.llama.context import open_context
from wazn.builder.llama.model import Model
from wazn.builder.scoring.head import MaskedHead
from wazn.packages.arrays import Floats
from wazn.packages.bundle import Position, Site, Tokens, View
from wazn.packages.runtime.environment import usable_processors

MASKS_AT_ONCE = 128
"""With about this many, the head spends its time on arithmetic and not on reading its weights."""

_AT_THE_MASK = View(Position.WORD_FIRST, Site.MLP)


@dataclass(frozen=True, slots=True)
class Cloze:
    """A question for a masked model: how likely is `token` at the mask `ids[place]`?"""

    ids: tuple[int, ...]
    """The whole input, with its opening and closing tokens. It may hold further masks."""
    place: int
    token: int

    @property
    def prompt(self) -> Tokens:
        return Tokens(self.ids, (self.place, self.place + 1))


def word_clozes(ids: Sequence[int], start: int, end: int, mask: int) -> list[Cloze]:
    """One for each token of the word `ids[start:end]`, with the rest of the word masked too.

    Their log-probabilities add up to that of the word, written from left to right (Kauf and
    Ivanova, "A Better Way to Do Masked Language Model Scoring").
    """
    return [
        Cloze((*ids[:place], *[mask] * (end - place), *ids[end:]), place, ids[place])
        for place in range(start, end)
    ]


def score_clozes(
    model: Model, head: MaskedHead, clozes: Sequence[Cloze], threads: int | None = None
) -> Floats:
    """The log-probability of each. Neighbours with the same ids share a pass."""
    jobs = list(batched(clozes, MASKS_AT_ONCE, strict=False))
    batching = plan_batches(model, [cloze.prompt for cloze in clozes])
    return np.concatenate(list(run_clozes(model, head, jobs, len(jobs), batching, threads)))


def run_clozes(
    model: Model,
    head: MaskedHead,
    jobs: Iterable[Sequence[Cloze]],
    count: int,
    batching: Batching,
    threads: int | None = None,
) -> Generator[Floats]:
    """Yield the log-probabilities of each of `count` jobs. They depend on no other job."""
    memory = context_bytes(model, batching.tokens, 0, 1)
    worker = partial(_open_worker, model, head, batching)
    yield from in_parallel(worker, jobs, count, threads or usable_processors(), memory)


@contextmanager
def _open_worker(
    model: Model, head: MaskedHead, batching: Batching
) -> Iterator[Callable[[Sequence[Cloze], int], Floats]]:
    def evaluate(clozes: Sequence[Cloze], threads: int) -> Floats:
        prompts = sorted({cloze.prompt for cloze in clozes})
        positions = [_AT_THE_MASK.position]
        states = [
            evaluate_job(context, reader, job, positions, threads)[_AT_THE_MASK][-1].copy()
            for job in capture_jobs(prompts, positions, batching)
        ]
        row_of = {prompt: row for row, prompt in enumerate(prompts)}
        masks = np.array([row_of[cloze.prompt] for cloze in clozes])
        tokens = np.array([cloze.token for cloze in clozes])
        return head.log_probabilities(np.vstack(states), masks, tokens)

    reader = StateCallback(model)
    with open_context(model, batching.tokens, batching.sequences, 1, reader.callback) as context:
        yield evaluate
