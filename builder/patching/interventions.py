"""Interventions as plain data, apart from the code that runs them.

Every intervention is a *branch*: a forward pass that starts after some block, from states that
unpatched prompts had there. The blocks below are never computed again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from wazn.builder.capture.decoding import Ids
from wazn.builder.llama.trie import common_length
from wazn.packages.arrays import Floats

Edit = Callable[[int, Floats], Floats]
"""From a layer and one token's state there to the state that takes its place."""


@dataclass(frozen=True)
class AnyOf:
    """Stands in an answer for any one of some tokens, whose probabilities are added up."""

    tokens: Ids


type Choice = int | AnyOf


class CleanStates(NamedTuple):
    """The states of `text[start:]` in an unpatched pass over `text`."""

    text: Ids
    start: int


@dataclass(frozen=True)
class Branch:
    """The states of `pieces`, one after another, go on through the later blocks.

    There they attend to each other and to `context`, which is as in an unpatched pass. `edit`
    first changes the earliest of them.
    """

    context: Ids
    pieces: tuple[CleanStates, ...]
    edit: Edit | None = None


@dataclass(frozen=True)
class Query:
    """Asks for the log-probability of `answer`, whose tokens the branch's last states predict."""

    branch: Branch
    answer: tuple[Choice, ...]


@dataclass(frozen=True)
class Run:
    """One intervention, made after each of `layers` in turn, with a query for each answer."""

    name: str
    layers: Sequence[int]
    queries: Sequence[Query]


@dataclass(frozen=True)
class Trial:
    """All that is asked of one item."""

    item: int
    runs: Sequence[Run]

    @property
    def scores(self) -> int:
        return sum(len(run.layers) * len(run.queries) for run in self.runs)


def shared_start[Text: (Ids, str)](*texts: Text) -> Text:
    """The tokens, or the letters, with which all of the texts begin."""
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
    if after := _shared_end(host, donor):
        return Branch(donor[:-after], (CleanStates(host, len(host) - after),))
    return Branch(donor[:-1], (CleanStates(donor, len(donor) - 1),))


def _shared_end(first: Ids, second: Ids) -> int:
    start = len(shared_start(first, second))
    return len(shared_start(first[start:][::-1], second[start:][::-1]))
