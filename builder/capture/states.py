"""Run tokenised prompts through a model, and yield their states a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wazn.builder.capture.context import open_context
from wazn.builder.capture.model import Model
from wazn.builder.capture.tap import Tap
from wazn.builder.capture.trie import MAX_SEQUENCES, Batch, pack
from wazn.packages.bundle import Tokens
from wazn.packages.bundle.layout import SITES


@dataclass(frozen=True)
class Batching:
    """How prompts are packed. Quantised models' states depend a little on it."""

    tokens: int
    sequences: int
    shared_prefixes: bool


def plan_batches(model: Model, prompts: Sequence[Tokens]) -> Batching:
    """The batching that suits this model and these prompts."""
    longest = max(len(prompt.ids) for prompt in prompts)
    if model.recurrent:  # llama.cpp would reorder the tokens of several sequences
        return Batching(longest, 1, False)
    # Each batch computes the common prefix again, so long prompts get more room beside it.
    room = min(max(256, 4 * longest), 1024)
    # llama.cpp attends over whole blocks of 256 cells, used or not.
    return Batching(-(-(longest + room) // 256) * 256, MAX_SEQUENCES, model.causal)


def capture_batches(
    model: Model, prompts: Sequence[Tokens], positions: Sequence[str], batching: Batching
) -> Iterator[Batch]:
    """The batches that `capture` evaluates."""
    # In a causal model, tokens after the last captured one change nothing.
    whole = "final" in positions or not model.causal
    needed = (prompt.ids if whole else prompt.ids[: prompt.span[1]] for prompt in prompts)
    return pack(needed, batching.tokens, batching.shared_prefixes, batching.sequences)


def capture(
    model: Model,
    prompts: Sequence[Tokens],
    positions: Sequence[str],
    batching: Batching,
    threads: int | None = None,
) -> Iterator[dict[str, NDArray[np.float32]]]:
    """Yield `position/site` → [layer, prompt, width] for consecutive runs of `prompts`."""
    remaining = iter(prompts)
    tap = Tap(model)
    with open_context(model, batching.tokens, batching.sequences, threads, tap.callback) as context:
        for batch in capture_batches(model, prompts, positions, batching):
            paths = list(zip(batch.paths, remaining, strict=False))
            nodes = {p: [path[_reach(p, tokens)] for path, tokens in paths] for p in positions}
            outputs = sorted({node for runs in nodes.values() for run in runs for node in run})
            context.clear()
            tap.begin(len(batch.tokens), outputs)
            context.evaluate(batch, outputs)
            states = tap.finish()
            yield {
                f"{position}/{site}": _pool(states[index], outputs, runs)
                for position, runs in nodes.items()
                for index, site in enumerate(SITES)
            }


def _reach(position: str, prompt: Tokens) -> slice:
    """The tokens whose mean is the state at this position."""
    start, end = prompt.span
    reaches = {"word-last": (end - 1, end), "word-mean": (start, end), "final": (-1, None)}
    return slice(*reaches[position])


def _pool(
    states: NDArray[np.float32], outputs: list[int], runs: list[list[int]]
) -> NDArray[np.float32]:
    if all(len(run) == 1 for run in runs):
        return states.take(np.searchsorted(outputs, [run[0] for run in runs]), axis=1)
    return np.stack([states[:, np.searchsorted(outputs, run)].mean(axis=1) for run in runs], axis=1)
