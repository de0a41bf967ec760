"""Cut a bundle's prompts into batches, so that a text is run once for all the words in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice, pairwise, starmap
from statistics import median_low

from wazn.builder.capture.survey import survey
from wazn.builder.llama.model import Model
from wazn.builder.llama.trie import MAX_SEQUENCES, Batch, common_length, pack
from wazn.packages.bundle import Position, Tokens

MAX_WORDS = 512
"""Of one batch, whose states are all in memory at once. No text of BERT's has more."""


@dataclass(frozen=True)
class Batching:
    """How prompts are packed. Quantised models' states depend a little on it."""

    tokens: int
    sequences: int
    shared_prefixes: bool
    whole_prompts: bool = True
    """If not, the tokens after the last captured one are left out."""


@dataclass(frozen=True)
class PromptBatch:
    """A batch, and the consecutive prompts that it serves, each with its nodes."""

    batch: Batch
    prompts: list[tuple[Tokens, list[int]]]


def plan_batches(model: Model, prompts: Sequence[Tokens]) -> Batching:
    """The batching that suits this model and these prompts."""
    longest = max(len(prompt.ids) for prompt in prompts)
    causal = survey(model).causal
    if model.recurrent:  # llama.cpp would reorder the tokens of several sequences
        return Batching(longest, 1, False, not causal)
    # Each batch computes the common prefix again, so a long one gets more room beside it. Room has
    # a price too, as attention reads a mask over all pairs of the batch's tokens.
    pairs = pairwise(text[0].ids for text in texts_of(prompts))
    prefix = median_low([*starmap(common_length, pairs)] or [0]) if causal else 0
    room = min(max(longest, 8 * prefix), 4 * longest, 1024)
    # llama.cpp attends over whole blocks of 256 cells, used or not.
    return Batching(-(-(longest + room) // 256) * 256, MAX_SEQUENCES, causal, not causal)


def texts_of(prompts: Sequence[Tokens]) -> list[list[Tokens]]:
    """The runs of prompts that differ only in which word they capture."""
    runs = (list(run) for _, run in groupby(prompts, lambda prompt: prompt.ids))
    return [run[at : at + MAX_WORDS] for run in runs for at in range(0, len(run), MAX_WORDS)]


def capture_jobs(
    prompts: Sequence[Tokens], positions: Sequence[str], batching: Batching
) -> Iterator[PromptBatch]:
    """What `capture` evaluates. From the first prompt of any job on, the jobs are the same."""
    whole = batching.whole_prompts or Position.FINAL in positions
    texts = texts_of(prompts)
    needed = (t[0].ids[: None if whole else max(word.span[1] for word in t)] for t in texts)
    shares = (len(text) / MAX_WORDS for text in texts)
    remaining = iter(texts)
    for batch in pack(
        needed, batching.tokens, batching.shared_prefixes, batching.sequences, shares
    ):
        served = zip(islice(remaining, len(batch.paths)), batch.paths, strict=True)
        yield PromptBatch(batch, [(word, path) for text, path in served for word in text])
