"""Run tokenised prompts through a model, and yield their states a batch at a time."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from wazn.builder.capture.batching import Batching, PromptBatch, capture_jobs
from wazn.builder.capture.callback import StateCallback
from wazn.builder.capture.parallel import CONTEXTS_BYTES, in_parallel
from wazn.builder.capture.survey import survey
from wazn.builder.llama.context import Context, open_context
from wazn.builder.llama.model import Model
from wazn.builder.llama.trie import MAX_SEQUENCES
from wazn.packages.bundle import Position, Tokens, View
from wazn.packages.runtime.environment import usable_processors

States = dict[View, NDArray[np.float32]]
"""Each is [layer, prompt, width]."""


def captured_views(model: Model, positions: Sequence[str]) -> list[View]:
    """Every site that the model has, at each of these positions."""
    return [View(position, site) for position in positions for site in survey(model).stream.sites]


def capture(
    model: Model,
    prompts: Sequence[Tokens],
    positions: Sequence[str],
    batching: Batching,
    threads: int | None = None,
) -> Generator[States]:
    """Yield the states of consecutive runs of `prompts`. The threads don't change them."""
    jobs = most_prompts = most_texts = 0
    for job in capture_jobs(prompts, positions, batching):
        jobs += 1
        most_prompts = max(most_prompts, len(job.prompts))
        most_texts = max(most_texts, len(job.batch.paths))
    memory = context_bytes(model, batching.tokens, most_prompts, len(positions))
    # A context clears a row of logits for each sequence that it has room for.
    room = replace(batching, sequences=max(most_texts, 1))
    yield from in_parallel(
        partial(_open_worker, model, positions, room),
        capture_jobs(prompts, positions, batching),
        jobs,
        threads or usable_processors(),
        memory,
    )


def context_bytes(model: Model, tokens: int, outputs: int, positions: int) -> int:
    """The cache; and for each output its logits, its states, and those that await their turn."""
    if model.gpu:
        return CONTEXTS_BYTES  # one context keeps it busy
    states = (2 * model.layers + 1) * model.width * (1 + 2 * positions)
    logits = max(outputs, MAX_SEQUENCES) * model.tokenizer.size
    return 4 * (tokens * model.layers * model.width + outputs * states + logits)


@contextmanager
def _open_worker(
    model: Model, positions: Sequence[str], batching: Batching
) -> Iterator[Callable[[PromptBatch, int], States]]:
    reader = StateCallback(model)
    with open_context(model, batching.tokens, batching.sequences, 1, reader.callback) as context:
        yield lambda job, threads: evaluate_job(context, reader, job, positions, threads)


def evaluate_job(
    context: Context,
    reader: StateCallback,
    job: PromptBatch,
    positions: Sequence[str],
    threads: int,
) -> States:
    """Run a job afresh, in a context whose nodes are shown to `reader`."""
    nodes = {
        p: [path[_reach(Position(p), tokens)] for tokens, path in job.prompts] for p in positions
    }
    outputs = sorted({node for runs in nodes.values() for run in runs for node in run})
    context.clear()
    context.use_threads(threads)
    reader.begin(len(job.batch.tokens), outputs)
    context.evaluate(job.batch, outputs)
    states = reader.finish()
    return {
        View(position, site): _pool(at_site, outputs, runs)
        for position, runs in nodes.items()
        for site, at_site in states.items()
    }


def _reach(position: Position, prompt: Tokens) -> slice:
    """The tokens whose mean is the state at this position."""
    start, end = prompt.span
    reaches = {
        Position.WORD_FIRST: (start, start + 1),
        Position.WORD_LAST: (end - 1, end),
        Position.WORD_MEAN: (start, end),
        Position.FINAL: (-1, None),
    }
    return slice(*reaches[position])


def _pool(
    states: NDArray[np.float32], outputs: list[int], runs: list[list[int]]
) -> NDArray[np.float32]:
    if all(len(run) == 1 for run in runs):
        return states.take(np.searchsorted(outputs, [run[0] for run in runs]), axis=1)
    return np.stack([states[:, np.searchsorted(outputs, run)].mean(axis=1) for run in runs], axis=1)
