"""Edits that erase a radical or the pattern from a state, and their shuffled-label controls."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from wazn.builder.patching.branches import Edit
from wazn.packages.arrays import Floats
from wazn.packages.patching.leace import Eraser, EraserFitter
from wazn.packages.patching.scores import CONCEPTS, STIMULUS
from wazn.packages.runtime.digests import seeded_hash
from wazn.packages.tables.table import Table

_DEFAULT_LAYERS = 6


def spread_layers(blocks: int) -> list[int]:
    """A few layers at even steps, up to the last."""
    places = np.linspace(0, blocks - 1, _DEFAULT_LAYERS + 1)[1:]
    return list(np.unique(places.round().astype(int)).tolist())


class Erasers:
    """They are fitted to the train split's stimuli. No edit can be made before `learn`."""

    def __init__(self, items: Table, layers: Sequence[int], seed: int) -> None:
        kinds = enumerate(zip(items["kind"], items["split"], strict=True))
        self._train = [row for row, kind in kinds if kind == (STIMULUS, "train")]
        self._labels = {name: np.array(items[name])[self._train] for name in CONCEPTS}
        _, self._first_of_root, self._root = np.unique(
            np.array(items["root"])[self._train], return_index=True, return_inverse=True
        )
        self.layers, self._seed = layers, seed
        self._fitters: dict[int, EraserFitter] = {}
        self._erasers: dict[tuple[str, int], Eraser] = {}

    def learn(self, states: Callable[[int], Floats]) -> None:
        for layer in self.layers:
            self._fitters[layer] = fitter = EraserFitter(states(layer)[self._train])
            self._erasers |= {(name, layer): fitter.fit(self._labels[name]) for name in CONCEPTS}

    def edit(self, concept: str) -> Edit:
        return lambda layer, state: self._erasers[concept, layer](state)

    def control(self, concept: str, name: str) -> Edit:
        """Erases as many directions, of labels shuffled in a way that only `name` has.

        Were one shuffle shared by all items, its luck would be in none of the intervals.
        """
        return partial(self._erase_shuffled, concept, seeded_hash(self._seed, f"{concept} {name}"))

    def _erase_shuffled(self, concept: str, seed: int, layer: int, state: Floats) -> Floats:
        rng, labels = np.random.default_rng(seed), self._labels[concept]
        if concept == "pattern":
            shuffled = rng.permutation(labels)
        else:  # a root's words share their radicals, and so they must their shuffled ones
            shuffled = rng.permutation(labels[self._first_of_root])[self._root]
        return self._fitters[layer].fit(shuffled, self._erasers[concept, layer].rank)(state)
