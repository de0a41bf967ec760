"""Pack prompts into batches in which a shared prefix is computed once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat

MAX_SEQUENCES = 256
"""llama.cpp's limit on the sequences in one context."""


@dataclass
class Batch:
    """A prefix trie. Each node is one token at one position, for a run of sequences."""

    tokens: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    sequences: list[list[int]] = field(default_factory=list)
    paths: list[list[int]] = field(default_factory=list)
    """For each sequence, its nodes from the root."""

    def add(self, ids: Sequence[int], shared: int) -> None:
        """Add a sequence whose first `shared` tokens are those of the one before it."""
        path = self.paths[-1][:shared] if shared else []
        for node in path:
            self.sequences[node].append(len(self.paths))
        for position in range(shared, len(ids)):
            path.append(len(self.tokens))
            self.tokens.append(ids[position])
            self.positions.append(position)
            self.sequences.append([len(self.paths)])
        self.paths.append(path)

    def extend(self, sequence: int, token: int, position: int) -> int:
        """Add a node that goes on from an earlier batch's sequence, and return it."""
        self.tokens.append(token)
        self.positions.append(position)
        self.sequences.append([sequence])
        return len(self.tokens) - 1


def pack(
    prompts: Iterable[Sequence[int]],
    capacity: int,
    share: bool,
    most: int = MAX_SEQUENCES,
    loads: Iterable[float] | None = None,
) -> Iterator[Batch]:
    """Cut prompts, in their order, into batches of at most `capacity` nodes and `most` prompts.

    Sorted prompts share the most. Sharing is exact only under causal attention, where a token's
    state depends on nothing after it. A batch's `loads`, if given, add up to at most 1.
    """
    batch, total = Batch(), 0.0
    previous: Sequence[int] = ()
    for ids, load in zip(prompts, repeat(0) if loads is None else loads, strict=False):
        shared = common_length(previous, ids) if share else 0
        full = len(batch.tokens) + len(ids) - shared > capacity or len(batch.paths) == most
        if batch.paths and (full or total + load > 1):
            yield batch
            batch, shared, total = Batch(), 0, 0
        batch.add(ids, shared)
        previous, total = ids, total + load
    if batch.paths:
        yield batch


def common_length(first: Sequence[object], second: Sequence[object]) -> int:
    """How many tokens two prompts begin with alike."""
    differences = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))
