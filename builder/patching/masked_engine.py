"""Run trials on a masked model. It has no cache, so every token runs again from the patch up."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np

from wazn.builder.capture.decoding import Ids
from wazn.builder.capture.parallel import in_parallel
from wazn.builder.capture.states import context_bytes
from wazn.builder.llama.context import Context, open_context
from wazn.builder.llama.model import Model
from wazn.builder.llama.trie import MAX_SEQUENCES, pack
from wazn.builder.patching.callback import PatchCallback
from wazn.builder.patching.engine import (
    TrialBatch,
    check_unchanged,
    checked_layers,
    head_cost,
    queries_by_layer,
    queries_of,
)
from wazn.builder.patching.interventions import Branch, CleanStates, MaskQuery, Run, Trial
from wazn.builder.scoring.checkpoint import MaskedCheckpoint
from wazn.builder.scoring.clozes import Cloze, score_clozes
from wazn.builder.scoring.head import MaskedHead
from wazn.packages.arrays import Floats
from wazn.packages.runtime.environment import usable_processors

_PASS_TOKENS = 256
"""Matrix products are slow on few tokens, and attention on many."""

type Masks = tuple[MaskQuery, ...]
"""One query: the sum of the log-probabilities of an answer's tokens."""


class MaskedEngine:
    def __init__(self, model: Model, checkpoint: MaskedCheckpoint, threads: int | None) -> None:
        self.model, self.checkpoint, self._threads = model, checkpoint, threads

    @cached_property
    def _head(self) -> MaskedHead:
        return self.checkpoint.head()

    def described(self) -> dict[str, Any]:
        return {"mask_token": self.checkpoint.mask, "checkpoint_sha256": self.checkpoint.sha256}

    def check(self, text: Ids) -> None:
        place, tokens = text.index(self._head.mask), sorted(set(text))
        clozes = [Cloze(text, place, token) for token in tokens]
        branch = Branch((), (CleanStates(text, 0),))
        queries = [(MaskQuery(branch, place, token),) for token in tokens]
        trial = Trial(0, [Run[Masks]("self", checked_layers(self.model), queries)])
        (scores,) = self.run(self.pack([trial]))
        check_unchanged(self.model, scores, score_clozes(self.model, self._head, clozes))

    def pack(self, trials: Sequence[Trial[Masks]]) -> list[TrialBatch[Masks]]:
        """A batch takes trials while their branches fit one pass. One trial may need several."""
        batches: list[TrialBatch[Masks]] = []
        for trial in trials:
            joined = _batch([*batches[-1].trials, trial]) if batches else None
            if joined and joined.patched_tokens <= _PASS_TOKENS:
                batches[-1] = joined
            else:
                batches.append(_batch([trial]))
        return batches

    def cost(self, batch: TrialBatch[Masks]) -> int:
        cost: float = batch.clean_tokens * self.model.layers
        for layer, queries in queries_by_layer(self.model, batch):
            masks = [mask for query in queries.values() for mask in query]
            tokens = sum(len(branch.tokens) for branch in {mask.branch for mask in masks})
            cost += tokens * (self.model.layers - 1 - layer)
            cost += head_cost(self.model) * len({m.branch for m in masks if m.rival is None})
        return round(cost)

    def run(
        self, batches: Sequence[TrialBatch[Masks]], part: slice = slice(None)
    ) -> Generator[Floats]:
        if not batches[part]:
            return
        # Every part gets the context that the whole would, so that it rounds alike.
        branches = _branches([trial for batch in batches for trial in batch.trials])
        texts = [*(branch.tokens for branch in branches), *_texts(branches)]
        tokens = max(_PASS_TOKENS, *map(len, texts))
        kept = max(batch.clean_tokens for batch in batches) * self.model.layers * self.model.width
        memory = context_bytes(self.model, tokens, 0, 1) + 4 * kept
        worker = partial(_open_worker, self.model, self._head, tokens)
        threads = self._threads or usable_processors()
        yield from in_parallel(worker, batches[part], len(batches[part]), threads, memory)


def _branches(trials: Sequence[Trial[Masks]]) -> list[Branch]:
    return list(dict.fromkeys(mask.branch for query in queries_of(trials) for mask in query))


def _texts(branches: Sequence[Branch]) -> list[Ids]:
    return sorted({piece.text for branch in branches for piece in branch.pieces})


def _batch(trials: Sequence[Trial[Masks]]) -> TrialBatch[Masks]:
    """Unpatched runs need no second pass."""
    patched = [Trial(t.item, [run for run in t.runs if run.is_patched]) for t in trials]
    branches = _branches(patched)
    tokens = sum(len(branch.tokens) for branch in branches)
    return TrialBatch(trials, sum(map(len, _texts(_branches(trials)))), tokens, len(branches))


@contextmanager
def _open_worker(
    model: Model, head: MaskedHead, tokens: int
) -> Iterator[Callable[[TrialBatch[Masks], int], Floats]]:
    patcher = PatchCallback(model)
    with open_context(model, tokens, MAX_SEQUENCES, 1, patcher.callback) as context:
        yield _Worker(context, patcher, head, tokens).evaluate


class _Worker:
    def __init__(
        self, context: Context, patcher: PatchCallback, head: MaskedHead, tokens: int
    ) -> None:
        self._context, self._patcher, self._head, self._tokens = context, patcher, head, tokens

    def evaluate(self, batch: TrialBatch[Masks], threads: int) -> Floats:
        self._context.use_threads(threads)
        clean = self._clean_states(_texts(_branches(batch.trials)))
        states: list[Floats] = []
        asked: list[tuple[int, int, MaskQuery]] = []
        """Each with its place among the scores, and its row of `states`."""
        for layer, queries in queries_by_layer(self._context.model, batch):
            places = {mask.branch: mask.place for query in queries.values() for mask in query}
            rows = {branch: row for row, branch in enumerate(places, len(states))}
            states += self._states_at_the_masks(clean, layer, places)
            asked += [(i, rows[m.branch], m) for i, query in queries.items() for m in query]
        scores, of_masks, masks = zip(*asked, strict=True)
        terms = _log_probabilities(self._head, np.array(states), np.array(of_masks), masks)
        return np.bincount(scores, terms).astype(np.float32)

    def _clean_states(self, texts: Sequence[Ids]) -> dict[Ids, Floats]:
        """[layer, token, width]. Of the last layer, only the masks' are sure to be there."""
        states = []
        for batch in pack(texts, self._tokens, False):
            nodes = list(range(len(batch.tokens)))
            masks = [node for node in nodes if batch.tokens[node] == self._head.mask]
            with self._patcher.reading(len(nodes), masks, nodes) as read:
                self._context.evaluate(batch, masks)
            states += [read[:, path[0] : path[-1] + 1] for path in batch.paths]
        return dict(zip(texts, states, strict=True))

    def _states_at_the_masks(
        self, clean: dict[Ids, Floats], layer: int, places: dict[Branch, int]
    ) -> list[Floats]:
        """The last block's, for each branch that starts after `layer`."""
        starts = ((_patched(clean, branch, layer), place) for branch, place in places.items())
        if layer == self._context.model.layers - 1:
            return [states[place] for states, place in starts]
        found: list[Floats] = []
        for batch in pack((branch.tokens for branch in places), self._tokens, False):
            states, masks = zip(*islice(starts, len(batch.paths)), strict=True)
            outputs = [path[mask] for path, mask in zip(batch.paths, masks, strict=True)]
            with self._patcher.starting_after(layer, np.vstack(states), outputs, True) as last:
                self._context.evaluate(batch, outputs)
            found += list(last)
        return found


def _patched(clean: dict[Ids, Floats], branch: Branch, layer: int) -> Floats:
    states = np.vstack([clean[text][layer, start:end] for text, start, end in branch.pieces])
    if branch.edit:
        for token in branch.edited:
            states[token] = branch.edit(layer, states[token])
    return states


def _log_probabilities(
    head: MaskedHead, states: Floats, rows: np.ndarray, masks: Sequence[MaskQuery]
) -> Floats:
    """The head's whole vocabulary is computed only for the masks that have no rival."""
    tokens = np.array([mask.token for mask in masks])
    rivals = np.array([-1 if mask.rival is None else mask.rival for mask in masks])
    terms, two_way = np.empty(len(masks)), rivals >= 0
    if two_way.any():
        both = np.concatenate([tokens[two_way], rivals[two_way]])
        ours, theirs = head.logits(states, np.tile(rows[two_way], 2), both).reshape(2, -1)
        terms[two_way] = ours - np.logaddexp(ours, theirs)
    if not two_way.all():
        needed, row = np.unique(rows[~two_way], return_inverse=True)
        terms[~two_way] = head.log_probabilities(states[needed], row, tokens[~two_way])
    return terms
