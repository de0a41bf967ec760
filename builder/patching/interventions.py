"""Interventions as plain data, apart from the code that runs them.

Every intervention is a *branch*: a forward pass that starts after some block, from states that
unpatched prompts had there. The blocks below are never computed again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from wazn.builder.capture.decoding import Ids
from wazn.builder.llama.trie import common_length
from wazn.packages.arrays import Floats
from wazn.packages.patching.scores import UNPATCHED

Edit = Callable[[int, Floats], Floats]
"""From a layer and one token's state there to the state that takes its place."""

_THE_FIRST = range(1)


@dataclass(frozen=True)
class AnyOf:
    """Stands in an answer for any one of some tokens, whose probabilities are added up."""

    tokens: Ids


type Choice = int | AnyOf


class CleanStates(NamedTuple):
    """The states of `text[start:end]` in an unpatched pass over `text`."""

    text: Ids
    start: int
    end: int | None = None


@dataclass(frozen=True)
class Branch:
    """The states of `pieces`, one after another, go on through the later blocks.

    There they attend to each other and to `context`, which is as in an unpatched pass. `edit`
    first changes those of them that `edited` counts. A masked model's branch has no context.
    """

    context: Ids
    pieces: tuple[CleanStates, ...]
    edit: Edit | None = None
    edited: range = _THE_FIRST

    @cached_property
    def tokens(self) -> Ids:
        return tuple(token for text, start, end in self.pieces for token in text[start:end])


@dataclass(frozen=True)
class Query:
    """Asks for the log-probability of `answer`, whose tokens the branch's last states predict."""

    branch: Branch
    answer: tuple[Choice, ...]


@dataclass(frozen=True)
class MaskQuery:
    """Asks for the log-probability of `token` at the mask that stands at `place` in the branch."""

    branch: Branch
    place: int
    token: int
    rival: int | None = None
    """If given, the choice is between these two alone, and no other logit is computed."""


@dataclass(frozen=True)
class Run[Q]:
    """One intervention, made after each of `layers` in turn, with a query for each answer."""

    name: str
    layers: Sequence[int]
    queries: Sequence[Q]

    @property
    def is_patched(self) -> bool:
        return UNPATCHED not in self.layers


@dataclass(frozen=True)
class Trial[Q]:
    """All that is asked of one item."""

    item: int
    runs: Sequence[Run[Q]]

    @property
    def scores(self) -> int:
        return sum(len(run.layers) * len(run.queries) for run in self.runs)


def shared_start[Text: (Ids, str, tuple[str, ...])](*texts: Text) -> Text:
    """The tokens, letters or words with which all of the texts begin."""
    return min(texts)[: common_length(min(texts), max(texts))]


def unpatched(text: Ids, answer: Ids, edit: Edit | None = None) -> Query:
    """The answer after `text`, in which nothing changes but by an `edit` of its final token."""
    return Query(Branch(text[:-1], (CleanStates(text + answer[:-1], len(text) - 1),), edit), answer)


def patch_final(host: Ids, donor: Ids, answer: Ids) -> Query:
    """The host's final token takes the state of the donor's.

    So does each token of the answer but its last, which both prompts are continued by. A patch
    of the final token alone would hardly reach an answer's second token.
    """
    return Query(Branch(host[:-1], (CleanStates(donor + answer[:-1], len(donor) - 1),)), answer)


def patch_span(host: Ids, donor: Ids) -> Branch:
    """The host's tokens, from the first that differs to the last, give way to the donor's.

    Nothing before them differs, so they go on to have the donor's states in every later block.
    They therefore need no computing: the tokens after them attend to the donor's own. This also
    gives the patch a meaning where the two spans differ in length.
    """
    if after := shared_end(host, donor):
        return Branch(donor[:-after], (CleanStates(host, len(host) - after),))
    return Branch(donor[:-1], (CleanStates(donor, len(donor) - 1),))


def shared_end[Text: (Ids, tuple[str, ...])](first: Text, second: Text) -> int:
    """How many tokens or words both end in, besides those that they begin with."""
    start = len(shared_start(first, second))
    return len(shared_start(first[start:][::-1], second[start:][::-1]))
