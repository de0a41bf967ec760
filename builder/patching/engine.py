"""Run trials inside llama.cpp: their unpatched prompts once, and then a pass for each layer."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np

from wazn.builder.capture.continuing import log_sum_exp
from wazn.builder.capture.parallel import in_parallel
from wazn.builder.llama.context import Context, open_context
from wazn.builder.llama.model import Model
from wazn.builder.llama.native import llama
from wazn.builder.patching.branches import Query
from wazn.builder.patching.callback import PatchCallback
from wazn.builder.patching.layout import BranchTrie, TrialBatch, Trunk, queries_of
from wazn.packages.arrays import Floats
from wazn.packages.patching.scores import UNPATCHED
from wazn.packages.runtime.environment import usable_processors


def run_jobs(
    model: Model, jobs: Sequence[TrialBatch], threads: int | None = None, part: slice = slice(None)
) -> Generator[Floats]:
    """Yield the log-probabilities of each job in `part`, by trial, run, layer and then query."""
    if not jobs[part]:
        return
    # Every part gets the context that the whole would, so that it rounds alike.
    tokens = max(job.trunk_tokens + job.branch_tokens for job in jobs)
    branching = max(job.branch_tokens for job in jobs)
    memory = 4 * model.layers * model.width * (tokens + branching)
    memory += 8 * branching * model.tokenizer.size
    worker = partial(_open_worker, model, tokens, max(job.sequences for job in jobs))
    yield from in_parallel(
        worker, jobs[part], len(jobs[part]), threads or usable_processors(), memory
    )


def job_cost(model: Model, job: TrialBatch) -> int:
    """Roughly its work, counting one for a token's passage through a block."""
    head = model.tokenizer.size * model.width
    head_in_blocks = model.layers * head / max(llama.llama_model_n_params(model.handle) - head, 1)
    trunk = Trunk(queries_of(job.trials))
    cost: float = len(trunk.batch.tokens) * model.layers
    for layer, _, branches in _branches_by_layer(model, job, trunk):
        cost += (
            len(branches.donors) * (model.layers - 1 - layer)
            + len(branches.outputs) * head_in_blocks
        )
    return round(cost)


def _branches_by_layer(
    model: Model, job: TrialBatch, trunk: Trunk
) -> Iterator[tuple[int, dict[int, Query], BranchTrie]]:
    """For each layer, its queries by their places among the job's scores, and their batch."""
    by_layer: dict[int, dict[int, Query]] = defaultdict(dict)
    runs = (run for trial in job.trials for run in trial.runs)
    asked = ((layer, query) for run in runs for layer in run.layers for query in run.queries)
    for place, (layer, query) in enumerate(asked):
        # An unpatched pass is one that starts from its own states, and the last block's suffice.
        by_layer[model.layers - 1 if layer == UNPATCHED else layer][place] = query
    earlier: list[Query] = []
    for layer, queries in sorted(by_layer.items()):
        if (listed := list(queries.values())) != earlier:
            earlier, branches = listed, BranchTrie(trunk, listed)
        yield layer, queries, branches


@contextmanager
def _open_worker(
    model: Model, tokens: int, sequences: int
) -> Iterator[Callable[[TrialBatch, int], Floats]]:
    def evaluate(job: TrialBatch, threads: int) -> Floats:
        trunk = Trunk(queries := queries_of(job.trials))
        whole = BranchTrie(trunk, queries)
        kept = sorted(set(whole.donors))
        outputs = sorted({whole.donors[node] for node in whole.outputs})
        context.clear()
        context.use_threads(threads)
        with patcher.reading(len(trunk.batch.tokens), outputs, kept) as states:
            context.evaluate(trunk.batch, outputs)
        scores = np.empty(job.scores, np.float32)
        for layer, asked, branches in _branches_by_layer(model, job, trunk):
            start = states[layer, np.searchsorted(kept, branches.donors)]
            for node, edit in branches.edits.items():
                start[node] = edit(layer, start[node])
            with (
                _grafted(context, trunk, branches),
                patcher.starting_after(layer, start, branches.outputs),
            ):
                context.evaluate(branches.batch, branches.outputs)
            scores[list(asked)] = _log_probabilities(context, branches, list(asked.values()))
        return scores

    patcher = PatchCallback(model)
    with open_context(model, tokens, sequences, 1, patcher.callback) as context:
        yield evaluate


@contextmanager
def _grafted(context: Context, trunk: Trunk, branches: BranchTrie) -> Iterator[None]:
    """Let each branch see its context in the cache, which copies nothing. Then cut it off again."""
    memory = llama.llama_get_memory(context.handle)
    for sequence, text in branches.contexts.items():
        llama.llama_memory_seq_cp(memory, trunk.sequence(text), sequence, 0, len(text))
    yield
    for sequence in branches.contexts:
        llama.llama_memory_seq_rm(memory, sequence, -1, -1)


def _log_probabilities(
    context: Context, branches: BranchTrie, queries: Sequence[Query]
) -> list[float]:
    logits = {node: context.logits(node) for node in branches.outputs}
    totals = {node: log_sum_exp(values) for node, values in logits.items()}
    return [
        sum(float(logits[n][token]) - totals[n] for n, token in zip(nodes, q.answer, strict=True))
        for nodes, q in zip(branches.predicting, queries, strict=True)
    ]
