"""Find the residual stream in a model's graph, by its structure and not by its nodes' names.

The stream is the path from the token embeddings to the output that passes through no matrix
product. A sublayer leaves it at one node, and what it computes is added back at a later one. The
nodes that sublayers read are the sites. Names mislead: Jamba's `ffn_inp` is not on the stream.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from wazn.packages.bundle import Site
from wazn.packages.errors import InputError

_EMBEDDINGS = "token_embd.weight"
_PASSING = {"GET_ROWS", "NORM", "RMS_NORM", "SCALE", "MUL", "CONT", "RESHAPE", "VIEW"}
"""Operations that hand on their first operand: selected, normalised, scaled or reshaped."""
_BLOCK = re.compile(r"blk\.(\d+)\.")


@dataclass(frozen=True)
class Node:
    """A tensor. A weight or an input has no operands; the others' are indices of earlier nodes."""

    name: str
    operation: str = "NONE"
    operands: tuple[int, ...] = ()

    @property
    def block(self) -> int:
        """The block whose weight it is, or -1."""
        found = None if self.operands else _BLOCK.match(self.name)
        return int(found[1]) if found else -1


@dataclass(frozen=True)
class Step:
    """How to know the stream's next node in any batch, whose graph may differ off the stream.

    It is the `occurrence`-th `operation` to take the previous node as its `operand`-th operand.
    """

    operation: str
    operand: int
    occurrence: int
    site: tuple[Site, int] | None
    """The site and the layer that this node is, if any."""


@dataclass(frozen=True)
class Stream:
    """The steps from the node of the embedding matrix to the last block's output."""

    start: int
    steps: Sequence[Step]

    @property
    def sites(self) -> tuple[Site, ...]:
        found = {step.site[0] for step in self.steps if step.site}
        return tuple(site for site in Site if site in found)


def find_stream(graph: Sequence[Node], blocks: int) -> Stream:
    """The stream of a graph that lists its nodes in the order in which they are computed."""
    path = _skip_path(graph)
    read, last_addition = _sublayer_inputs(graph, path)
    if list(read) != list(range(blocks)):
        raise InputError(f"only {len(read)} of its {blocks} blocks add to one residual stream")
    # In BERT a block ends with a norm of its own. The final norm of a decoder is no block's.
    end = max(
        place
        for place in range(last_addition, len(path))
        if place == last_addition or any(graph[i].block >= 0 for i in graph[path[place]].operands)
    )
    inputs = [places[0] for places in read.values()]
    sites = [(inputs[0], Site.EMBED, 0)]
    sites += [(place, Site.MLP, block) for block, place in enumerate([*inputs[1:], end])]
    if all(len(places) > 1 for places in read.values()):  # not if the MLP runs beside attention
        sites += [(places[1], Site.ATTN, block) for block, places in read.items()]
    site_at = {place: (site, layer) for place, site, layer in sites}
    if len(site_at) < len(sites):
        raise InputError("its blocks don't follow one another on the residual stream")
    return Stream(path[0], _steps(graph, path[: end + 1], site_at))


def _skip_path(graph: Sequence[Node]) -> list[int]:
    """The longest way from the embeddings to the last node that they reach with no sublayer."""
    length: dict[int, int] = {}
    previous: dict[int, int] = {}
    for index, node in enumerate(graph):
        if node.name == _EMBEDDINGS and not node.operands:
            length[index] = 0
        handed_on = node.operands if node.operation == "ADD" else node.operands[:1]
        if (node.operation == "ADD" or node.operation in _PASSING) and (
            reached := [operand for operand in handed_on if operand in length]
        ):
            previous[index] = max(reached, key=length.__getitem__)
            length[index] = length[previous[index]] + 1
    if not previous:
        raise InputError("it has no token embeddings")
    path = [max(previous)]
    while path[-1] in previous:
        path.append(previous[path[-1]])
    return path[::-1]


def _sublayer_inputs(graph: Sequence[Node], path: list[int]) -> tuple[dict[int, list[int]], int]:
    """Each block's places on the path that its sublayers read, and that of the last addition."""
    place_of = {index: place for place, index in enumerate(path)}
    source: list[int] = []  # for each node, the latest place on the path that it depends on
    block: list[int] = []  # and the latest block whose weights it has met since then
    read: dict[int, list[int]] = {}
    last_addition = 0
    for index, node in enumerate(graph):
        place = max((source[i] for i in node.operands), default=-1)
        met = max((block[i] for i in node.operands), default=node.block)
        source.append(place_of.get(index, place))
        block.append(-1 if index in place_of else met)
        for added in node.operands if index in place_of and node.operation == "ADD" else ():
            if source[added] > 0 and block[added] >= 0:
                read[block[added]] = sorted({*read.get(block[added], ()), source[added]})
                last_addition = place_of[index]
    if source[-1] < last_addition or block[-1] >= 0:
        raise InputError("its output is not computed from the residual stream alone")
    return read, last_addition


def _steps(
    graph: Sequence[Node], path: list[int], site_at: dict[int, tuple[Site, int]]
) -> list[Step]:
    steps: list[Step] = []
    uses: Counter[tuple[str, int, int]] = Counter()
    for index, node in enumerate(graph[: path[-1] + 1]):
        uses.update((node.operation, *use) for use in enumerate(node.operands))
        if index == path[place := len(steps) + 1]:
            operand = node.operands.index(path[place - 1])
            occurrence = uses[node.operation, operand, path[place - 1]]
            steps.append(Step(node.operation, operand, occurrence, site_at.get(place)))
    return steps
