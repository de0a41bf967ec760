"""Run tokenised prompts through a model, and yield their states a batch at a time."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from wazn.builder.capture.callback import StateCallback
from wazn.builder.capture.context import open_context
from wazn.builder.capture.model import Model
from wazn.builder.capture.parallel import in_parallel
from wazn.builder.capture.survey import survey
from wazn.builder.capture.trie import MAX_SEQUENCES, Batch, pack
from wazn.packages.bundle import Position, Tokens, View
from wazn.packages.runtime.environment import usable_processors

States = dict[View, NDArray[np.float32]]
"""Each is [layer, prompt, width]."""


@dataclass(frozen=True)
class Batching:
    """How prompts are packed. Quantised models' states depend a little on it."""

    tokens: int
    sequences: int
    shared_prefixes: bool
    whole_prompts: bool = True
    """If not, the tokens after the last captured one are left out."""


def plan_batches(model: Model, prompts: Sequence[Tokens]) -> Batching:
    """The batching that suits this model and these prompts."""
    longest = max(len(prompt.ids) for prompt in prompts)
    causal = survey(model).causal
    if model.recurrent:  # llama.cpp would reorder the tokens of several sequences
        return Batching(longest, 1, False, not causal)
    # Each batch computes the common prefix again, so long prompts get more room beside it.
    room = min(4 * longest, 1024)
    # llama.cpp attends over whole blocks of 256 cells, used or not.
    return Batching(-(-(longest + room) // 256) * 256, MAX_SEQUENCES, causal, not causal)


def captured_views(model: Model, positions: Sequence[str]) -> list[View]:
    """Every site that the model has, at each of these positions."""
    return [View(position, site) for position in positions for site in survey(model).stream.sites]


def capture_batches(
    prompts: Sequence[Tokens], positions: Sequence[str], batching: Batching
) -> Iterator[Batch]:
    """The batches that `capture` evaluates."""
    whole = batching.whole_prompts or Position.FINAL in positions
    needed = (prompt.ids if whole else prompt.ids[: prompt.span[1]] for prompt in prompts)
    return pack(needed, batching.tokens, batching.shared_prefixes, batching.sequences)


def capture(
    model: Model,
    prompts: Sequence[Tokens],
    positions: Sequence[str],
    batching: Batching,
    threads: int | None = None,
) -> Generator[States, None, None]:
    """Yield the states of consecutive runs of `prompts`. The threads don't change them."""
    count = sum(1 for _ in capture_batches(prompts, positions, batching))
    remaining = iter(prompts)
    jobs = (
        (batch, list(islice(remaining, len(batch.paths))))
        for batch in capture_batches(prompts, positions, batching)
    )
    # The cache; and for each prompt its unused logits, its states, and those that await their turn.
    states = (2 * model.layers + 1) * model.width * (1 + 2 * len(positions))
    memory = 4 * batching.tokens * model.layers * model.width
    memory += 4 * batching.sequences * (model.tokenizer.size + states)
    worker = partial(_open_worker, model, positions, batching)
    yield from in_parallel(worker, jobs, count, threads or usable_processors(), memory)


@contextmanager
def _open_worker(
    model: Model, positions: Sequence[str], batching: Batching
) -> Iterator[Callable[[tuple[Batch, list[Tokens]], int], States]]:
    def evaluate(job: tuple[Batch, list[Tokens]], threads: int) -> States:
        batch, paths = job[0], list(zip(job[0].paths, job[1], strict=True))
        nodes = {
            p: [path[_reach(Position(p), tokens)] for path, tokens in paths] for p in positions
        }
        outputs = sorted({node for runs in nodes.values() for run in runs for node in run})
        context.clear()
        context.use_threads(threads)
        reader.begin(len(batch.tokens), outputs)
        context.evaluate(batch, outputs)
        states = reader.finish()
        return {
            View(position, site): _pool(at_site, outputs, runs)
            for position, runs in nodes.items()
            for site, at_site in states.items()
        }

    reader = StateCallback(model)
    with open_context(model, batching.tokens, batching.sequences, 1, reader.callback) as context:
        yield evaluate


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
