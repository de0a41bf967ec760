"""Run trials inside llama.cpp: their unpatched prompts once, and then a pass for each layer."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
from numpy.typing import NDArray

from wazn.builder.capture.continuing import log_sum_exp
from wazn.builder.capture.parallel import in_parallel
from wazn.builder.llama.context import Context, open_context
from wazn.builder.llama.model import Model
from wazn.builder.llama.native import llama
from wazn.builder.patching.callback import PatchCallback
from wazn.builder.patching.interventions import AnyOf, Choice, Query
from wazn.builder.patching.layout import CleanTrie, PatchedTrie, TrialBatch, queries_of
from wazn.packages.arrays import Floats
from wazn.packages.patching.scores import UNPATCHED
from wazn.packages.runtime.environment import usable_processors


def run_batches(
    model: Model,
    batches: Sequence[TrialBatch],
    threads: int | None = None,
    part: slice = slice(None),
) -> Generator[Floats]:
    """Yield the scores of each batch in `part`, by trial, run, layer and then query."""
    if not batches[part]:
        return
    # Every part gets the context that the whole would, so that it rounds alike.
    tokens = max(batch.clean_tokens + batch.patched_tokens for batch in batches)
    branching = max(batch.patched_tokens for batch in batches)
    memory = 4 * model.layers * model.width * (tokens + branching)
    memory += 8 * branching * model.tokenizer.size
    worker = partial(_open_worker, model, tokens, max(batch.sequences for batch in batches))
    yield from in_parallel(
        worker, batches[part], len(batches[part]), threads or usable_processors(), memory
    )


def batch_cost(model: Model, batch: TrialBatch) -> int:
    """Roughly its work, counting one for a token's passage through a block."""
    head = model.tokenizer.size * model.width
    head_in_blocks = model.layers * head / max(llama.llama_model_n_params(model.handle) - head, 1)
    clean = CleanTrie(queries_of(batch.trials))
    cost: float = len(clean.batch.tokens) * model.layers
    for layer, _, branches in _branches_by_layer(model, batch, clean):
        cost += (
            len(branches.donors) * (model.layers - 1 - layer)
            + len(branches.outputs) * head_in_blocks
        )
    return round(cost)


def _branches_by_layer(
    model: Model, batch: TrialBatch, clean: CleanTrie
) -> Iterator[tuple[int, dict[int, Query], PatchedTrie]]:
    """For each layer, its queries by their places among the batch's scores, and their batch."""
    by_layer: dict[int, dict[int, Query]] = defaultdict(dict)
    runs = (run for trial in batch.trials for run in trial.runs)
    asked = ((layer, query) for run in runs for layer in run.layers for query in run.queries)
    for place, (layer, query) in enumerate(asked):
        # An unpatched pass is one that starts from its own states, and the last block's suffice.
        by_layer[model.layers - 1 if layer == UNPATCHED else layer][place] = query
    earlier: list[Query] = []
    for layer, queries in sorted(by_layer.items()):
        if (listed := list(queries.values())) != earlier:
            earlier, branches = listed, PatchedTrie(clean, listed)
        yield layer, queries, branches


@contextmanager
def _open_worker(
    model: Model, tokens: int, sequences: int
) -> Iterator[Callable[[TrialBatch, int], Floats]]:
    def evaluate(batch: TrialBatch, threads: int) -> Floats:
        clean = CleanTrie(queries := queries_of(batch.trials))
        whole = PatchedTrie(clean, queries)
        kept = sorted(set(whole.donors))
        outputs = sorted({whole.donors[node] for node in whole.outputs})
        context.clear()
        context.use_threads(threads)
        with patcher.reading(len(clean.batch.tokens), outputs, kept) as states:
            context.evaluate(clean.batch, outputs)
        scores = np.empty(batch.scores, np.float32)
        for layer, asked, branches in _branches_by_layer(model, batch, clean):
            start = states[layer, np.searchsorted(kept, branches.donors)]
            for node, edit in branches.edits.items():
                start[node] = edit(layer, start[node])
            with (
                _sharing_the_cache(context, clean, branches),
                patcher.starting_after(layer, start, branches.outputs),
            ):
                context.evaluate(branches.batch, branches.outputs)
            scores[list(asked)] = _log_probabilities(context, branches, list(asked.values()))
        return scores

    patcher = PatchCallback(model)
    with open_context(model, tokens, sequences, 1, patcher.callback) as context:
        yield evaluate


@contextmanager
def _sharing_the_cache(context: Context, clean: CleanTrie, branches: PatchedTrie) -> Iterator[None]:
    """Let each branch see its context in the cache, which copies nothing. Then cut it off again."""
    memory = llama.llama_get_memory(context.handle)
    for sequence, text in branches.contexts.items():
        llama.llama_memory_seq_cp(memory, clean.sequence(text), sequence, 0, len(text))
    yield
    for sequence in branches.contexts:
        llama.llama_memory_seq_rm(memory, sequence, -1, -1)


def _log_probabilities(
    context: Context, branches: PatchedTrie, queries: Sequence[Query]
) -> list[float]:
    logits = {node: context.logits(node) for node in branches.outputs}
    totals = {node: log_sum_exp(values) for node, values in logits.items()}
    return [
        sum(
            _logit(logits[n], choice) - totals[n] for n, choice in zip(nodes, q.answer, strict=True)
        )
        for nodes, q in zip(branches.predicting, queries, strict=True)
    ]


def _logit(logits: NDArray[np.float32], choice: Choice) -> float:
    if isinstance(choice, AnyOf):
        return log_sum_exp(logits.take(choice.tokens))
    return float(logits[choice])
