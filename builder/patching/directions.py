"""The runs of `--direction`: swap one component of the differing words' states, and controls."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from wazn.builder.patching.held_out import SplitPairs
from wazn.builder.patching.interventions import Edit, Run
from wazn.builder.patching.pairs import Pair
from wazn.packages.arrays import Floats
from wazn.packages.patching.directions import (
    DirectionFitter,
    length_differences,
    length_tells_the_side,
)
from wazn.packages.patching.scores import METHODS, SHUFFLES, SIDES, patch_run, shuffled_span
from wazn.packages.runtime.digests import seeded_hash

log = logging.getLogger(__name__)

_SHUFFLES_A_PAIR = 4
"""Each test pair is tried with some of them in turn, so that many cost no more than a few."""


class DirectionSwaps[Q]:
    """The directions are learnt on train. No edit can be made before `learn`."""

    def __init__(self, split: SplitPairs, pairs: Sequence[Pair[Q]], layers: int, seed: int) -> None:
        self._pairs, self._splits, self._seed = pairs, np.array(split.items["split"]), seed
        self._groups = np.array(split.items["group"])
        self._layers = range(layers - 1)
        """After the last, nothing passes from the words to the answer."""
        self._lengths = np.array(
            [
                [np.diff([words[side], pair.at_the_words(side).span])[:, 0] for side in SIDES]
                for words, pair in zip(split.words, pairs, strict=True)
            ]
        ).swapaxes(0, 1)
        """[side, pair, (letters, tokens)]."""
        if length_tells_the_side(self._lengths, self._splits == "train"):
            log.warning(
                "Among the pairs to learn from, a word's length all but tells a source from a "
                "base, so no direction can be shown to carry more than length. Add pairs in which "
                "the bases' words are as long as other pairs' sources."
            )
        self._steps: dict[tuple[str, int], Callable[[int], Floats]] = {}
        """By span and layer, what takes a pair's base towards its source."""

    def runs(self, row: int) -> list[Run[Q]]:
        """Dev only chooses the layer, and so needs no shuffled directions."""
        pair, spans = self._pairs[row], [*METHODS, "length"]
        if self._splits[row] == "train":
            return []
        if self._splits[row] == "test":
            first = _SHUFFLES_A_PAIR * int((self._splits[:row] == "test").sum())
            turns = range(first, first + _SHUFFLES_A_PAIR)
            spans += [shuffled_span(method, t % SHUFFLES) for method in METHODS for t in turns]
        runs = []
        for host in SIDES:
            runs.append(Run(patch_run("words", host), self._layers, pair.queries(host, "words")))
            for span in spans:
                queries = pair.queries(host, edit=self._edit(span, row, host))
                runs.append(Run(patch_run(span, host), self._layers, queries))
        return runs

    def learn(self, states: Callable[[int], Floats]) -> None:
        """`states` gives the mean of the differing words: every base's, then every source's."""
        train = self._splits == "train"
        for layer in self._layers:
            both = states(layer).reshape(len(SIDES), len(self._pairs), -1)
            fitter = DirectionFitter(both[:, train], self._groups[train])
            predicted = length_differences(both, self._lengths, train)
            self._steps["length", layer] = predicted.__getitem__
            for method, direction in fitter.directions.items():
                components = (both[1] - both[0]) @ direction
                self._steps[method, layer] = partial(_along, direction, components)
                for number in range(SHUFFLES):
                    rng = np.random.default_rng(seeded_hash(self._seed, f"shuffle {number}"))
                    step = partial(_along, fitter.shuffled(method, rng), components)
                    self._steps[shuffled_span(method, number), layer] = step

    def _edit(self, span: str, row: int, host: str) -> Edit:
        sign = 1 if host == "base" else -1
        return lambda layer, state: state + sign * self._steps[span, layer](row)


def _along(direction: Floats, components: Floats, row: int) -> Floats:
    return components[row] * direction
