"""Lay a decoder's trials out as two tries: its clean (unpatched) prompts, and their branches."""

import sys
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from wazn.builder.capture.decoding import Ids
from wazn.builder.llama.trie import MAX_SEQUENCES, Batch, pack
from wazn.builder.patching.engine import TrialBatch, queries_of
from wazn.builder.patching.interventions import Branch, Edit, Query, Trial, shared_start

_ROOM = (512, 256, MAX_SEQUENCES)
"""A batch's unpatched tokens, its branches' tokens and its sequences, unless one trial needs more.
Matrix products are slow on few tokens, and attention on many."""
_FEW_BATCHES = 8


class CleanTrie:
    """Every text whose states or cache some queries need, each shared prefix only once."""

    def __init__(self, queries: Iterable[Query]) -> None:
        branches = {query.branch for query in queries}
        texts = {piece.text for branch in branches for piece in branch.pieces}
        ordered = sorted(texts | {branch.context for branch in branches})
        self.texts = [a for a, b in pairwise([*ordered, ()]) if b[: len(a)] != a]
        (self.batch,) = pack(self.texts, sys.maxsize, True, len(self.texts))

    def sequence(self, text: Ids) -> int:
        """One that starts with this text."""
        return bisect_left(self.texts, text)

    def donors(self, branch: Branch) -> list[int]:
        """For each token of a branch, the node whose state it starts from."""
        return [
            node
            for text, start, end in branch.pieces
            for node in self.batch.paths[self.sequence(text)][start : end or len(text)]
        ]


class PatchedTrie:
    """The branches of some queries as one batch, whose sequences follow the clean ones."""

    def __init__(self, clean: CleanTrie, queries: Sequence[Query]) -> None:
        self.batch = Batch()
        self.donors: list[int] = []
        """For each node, the clean node whose state it starts from."""
        self.edits: dict[int, Edit] = {}
        self.contexts: dict[int, Ids] = {}
        """For each sequence, what it continues."""
        self._clean = clean
        self._nodes: dict[tuple[object, int], int] = {}
        paths = {branch: self._add(branch) for branch in dict.fromkeys(q.branch for q in queries)}
        self.predicting = [paths[query.branch][-len(query.answer) :] for query in queries]
        """For each query, the nodes that predict its answer's tokens."""
        self.outputs = sorted({node for nodes in self.predicting for node in nodes})

    def _add(self, branch: Branch) -> list[int]:
        batch, known, path = self.batch, len(self.donors), []
        parent: object = (branch.context, branch.edit)
        for position, donor in enumerate(self._clean.donors(branch), len(branch.context)):
            parent = node = self._nodes.setdefault((parent, donor), len(self.donors))
            path.append(node)
            if node == len(self.donors):
                self.donors.append(donor)
                batch.tokens.append(self._clean.batch.tokens[donor])
                batch.positions.append(position)
                batch.sequences.append([])
        if path[-1] >= known:
            sequence = len(self._clean.texts) + len(self.contexts)
            self.contexts[sequence] = branch.context
            for node in path:
                batch.sequences[node].append(sequence)
        if branch.edit:
            self.edits |= {path[token]: branch.edit for token in branch.edited}
        return path


def pack_trials(trials: Sequence[Trial[Query]]) -> list[TrialBatch[Query]]:
    """Cut trials, in their order, into batches. Neighbours gain from sharing a prefix.

    A few batches are made even in size and in number, so that no processor is left waiting.
    """
    batches = list(_packed(trials, len(trials)))
    if not 0 < len(batches) < _FEW_BATCHES:
        return batches
    return list(_packed(trials, -(-len(trials) // (len(batches) + len(batches) % 2))))


def _packed(trials: Sequence[Trial[Query]], most: int) -> Iterator[TrialBatch[Query]]:
    taken: list[Trial[Query]] = []
    total, previous = np.zeros(3, int), Ids()
    for trial in trials:
        clean = CleanTrie(queries := queries_of([trial]))
        branches = PatchedTrie(clean, queries)
        # Another set of branches, in another order, may need a sequence for each.
        sequences = len(clean.texts) + len({query.branch for query in queries})
        alone = np.array([len(clean.batch.tokens), len(branches.donors), sequences])
        grown = total + alone - [len(shared_start(previous, clean.texts[0])), 0, 0]
        if taken and (len(taken) == most or (grown > _ROOM).any()):
            yield TrialBatch(taken, *total.tolist())
            taken, grown = [], alone
        taken.append(trial)
        total, previous = grown, clean.texts[0]
    if taken:
        yield TrialBatch(taken, *total.tolist())
