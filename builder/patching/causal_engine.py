"""Run trials on a decoder. A branch attends to the clean pass's cache for the tokens before it."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wazn.builder.capture.continuing import log_sum_exp
from wazn.builder.capture.decoding import Decoder, Ids
from wazn.builder.capture.parallel import in_parallel
from wazn.builder.llama.context import Context, open_context
from wazn.builder.llama.model import Model
from wazn.builder.llama.native import llama
from wazn.builder.patching.callback import PatchCallback
from wazn.builder.patching.causal_layout import CleanTrie, PatchedTrie, pack_trials
from wazn.builder.patching.engine import (
    TrialBatch,
    check_unchanged,
    checked_layers,
    head_cost,
    queries_by_layer,
    queries_of,
    refusal,
)
from wazn.builder.patching.interventions import (
    AnyOf,
    Branch,
    Choice,
    CleanStates,
    Query,
    Run,
    Trial,
)
from wazn.packages.arrays import Floats
from wazn.packages.errors import InputError
from wazn.packages.runtime.environment import usable_processors


class CausalEngine:
    def __init__(self, model: Model, threads: int | None) -> None:
        if model.recurrent:
            raise refusal(
                model,
                "it has recurrent layers, whose memory of a prompt lies outside the states that a "
                "patch replaces. Choose a model that has only attention",
            )
        self.model, self._threads = model, threads

    def described(self) -> dict[str, Any]:
        return {}

    def check(self, text: Ids) -> None:
        decoder = Decoder(self.model, len(text), False, self._threads)
        ((plain,),) = decoder.predict([(text, text[:1])])
        if not np.isfinite(plain.logits).all():
            raise InputError("The model's logits are NaN or infinite.")
        likeliest = np.argsort(plain.logits)[-8:].tolist()
        start = max(0, len(text) - 3)
        branch = Branch(text[:start], (CleanStates(text, start),))
        run = Run("self", checked_layers(self.model), [Query(branch, (t,)) for t in likeliest])
        (scores,) = self.run(self.pack([Trial(0, [run])]))
        check_unchanged(self.model, scores, plain.logits[likeliest] - plain.log_normaliser)

    def pack(self, trials: Sequence[Trial[Query]]) -> list[TrialBatch[Query]]:
        return pack_trials(trials)

    def cost(self, batch: TrialBatch[Query]) -> int:
        model, clean = self.model, CleanTrie(queries_of(batch.trials))
        cost: float = len(clean.batch.tokens) * model.layers
        for layer, _, branches in _branches_by_layer(model, batch, clean):
            cost += len(branches.donors) * (model.layers - 1 - layer)
            cost += len(branches.outputs) * head_cost(model)
        return round(cost)

    def run(
        self, batches: Sequence[TrialBatch[Query]], part: slice = slice(None)
    ) -> Generator[Floats]:
        if not batches[part]:
            return
        # Every part gets the context that the whole would, so that it rounds alike.
        model, threads = self.model, self._threads or usable_processors()
        tokens = max(batch.clean_tokens + batch.patched_tokens for batch in batches)
        patched = max(batch.patched_tokens for batch in batches)
        memory = 4 * model.layers * model.width * (tokens + patched)
        memory += 8 * patched * model.tokenizer.size
        worker = partial(_open_worker, model, tokens, max(batch.sequences for batch in batches))
        yield from in_parallel(worker, batches[part], len(batches[part]), threads, memory)


def _branches_by_layer(
    model: Model, batch: TrialBatch[Query], clean: CleanTrie
) -> Iterator[tuple[int, dict[int, Query], PatchedTrie]]:
    earlier: list[Query] = []
    for layer, queries in queries_by_layer(model, batch):
        if (listed := list(queries.values())) != earlier:
            earlier, branches = listed, PatchedTrie(clean, listed)
        yield layer, queries, branches


@contextmanager
def _open_worker(
    model: Model, tokens: int, sequences: int
) -> Iterator[Callable[[TrialBatch[Query], int], Floats]]:
    def evaluate(batch: TrialBatch[Query], threads: int) -> Floats:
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
