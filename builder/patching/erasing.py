"""Edits that erase a radical or the pattern from a state, and their shuffled-label controls."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from wazn.builder.patching.interventions import Edit
from wazn.packages.arrays import Floats
from wazn.packages.patching.geometry import as_long_as
from wazn.packages.patching.leace import Eraser, EraserFitter
from wazn.packages.patching.scores import CONCEPTS, STIMULUS, Erasure, left_in
from wazn.packages.runtime.digests import seeded_hash
from wazn.packages.tables.table import Table

_DEFAULT_LAYERS = 6


def spread_layers(blocks: int) -> list[int]:
    """A few layers at even steps. After the last, an edit would reach only the first token."""
    places = np.linspace(0, blocks - 2, _DEFAULT_LAYERS + 1)[1:]
    return list(np.unique(places.round().astype(int)).tolist())


class Erasers:
    """They are fitted to the train split's stimuli. No edit can be made before `learn`."""

    def __init__(self, items: Table, layers: Sequence[int], seed: int) -> None:
        kinds = enumerate(zip(items["kind"], items["split"], strict=True))
        self._train = [row for row, kind in kinds if kind == (STIMULUS, "train")]
        self._labels = {name: np.array(items[name])[self._train] for name in CONCEPTS}
        words, patterns = ([items[n][row] for row in self._train] for n in ("surface", "pattern"))
        self._left_in = {concept: left_in(concept, words, patterns) for concept in CONCEPTS}
        _, self._first_of_root, self._root = np.unique(
            np.array(items["root"])[self._train], return_index=True, return_inverse=True
        )
        self.layers, self._seed = layers, seed
        self._fitters: dict[int, EraserFitter] = {}
        self._whole: dict[tuple[str, int], Eraser] = {}
        self._keeping: dict[tuple[str, int], Eraser] = {}

    def learn(self, states: Callable[[int], Floats]) -> None:
        for layer in self.layers:
            self._fitters[layer] = fitter = EraserFitter(states(layer)[self._train])
            for concept, labels in self._labels.items():
                self._whole[concept, layer] = fitter.fit(labels)
                self._keeping[concept, layer] = fitter.fit(labels, self._left_in[concept])

    def edits(self, concept: str, name: str) -> dict[Erasure, Edit]:
        """The control's labels are shuffled in a way that only `name` has.

        Were one shuffle shared by all items, its luck would be in none of the intervals.
        """
        seed = seeded_hash(self._seed, f"{concept} {name}")
        return {
            "all": lambda layer, state: self._whole[concept, layer](state),
            "kept": lambda layer, state: self._keeping[concept, layer](state),
            "shuffled": partial(self._erase_shuffled, concept, seed),
        }

    def _erase_shuffled(self, concept: str, seed: int, layer: int, state: Floats) -> Floats:
        """As many directions as `kept` erases, and as far, but none that holds the concept."""
        rng, labels = np.random.default_rng(seed), self._labels[concept]
        if concept == "pattern":
            shuffled = rng.permutation(labels)
        else:  # a root's words share their radicals, and so they must their shuffled ones
            shuffled = rng.permutation(labels[self._first_of_root])[self._root]
        real = self._keeping[concept, layer]
        control = self._fitters[layer].fit(shuffled, [*self._left_in[concept], labels], real.rank)
        return state + as_long_as(control.step(state), real.step(state))
