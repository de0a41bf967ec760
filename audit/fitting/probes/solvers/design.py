"""The features of some sets of layers, for the primal. One product serves all of a layer's sets.

Weights are [set, class, feature]: a set's layers side by side, and last the intercept. They sum to
zero over the classes, and so does every product, whose last class therefore comes free.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from wazn.audit.fitting.parallel.workers import stop_if_abandoned
from wazn.audit.fitting.probes.solvers.layers import Features
from wazn.packages.arrays import Floats, Ints


class Design:
    """For the sets of `member` [set, layer], which all have as many layers, of one width."""

    def __init__(self, layers: Sequence[Features], member: NDArray[np.bool_]) -> None:
        self._layers, self._member, self._places = layers, member, member.cumsum(axis=1) - 1
        self._layer_width, self.rows = layers[0].width, len(layers[0].diagonal)
        self.width = int(member[0].sum()) * self._layer_width + 1

    def layers_of(self, index: int) -> list[Features]:
        return [self._layers[layer] for layer in np.flatnonzero(self._member[index]).tolist()]

    def scores(self, sets: Ints, W: Floats) -> Floats:
        """W Xᵀ, as [set, class, row], for the sets with these indices."""
        F, by_layer = np.repeat(W[:, :, -1:], self.rows, axis=2), self._by_layer(W)
        for layer, users, places in self._uses(sets):
            product = layer.scores(by_layer[users, :, places].reshape(-1, layer.width))
            F[users, :-1] += product.reshape(len(users), -1, self.rows)
        return _completed(F)

    def weights(self, sets: Ints, V: Floats) -> Floats:
        """V X, for V [set, class, row]."""
        W = np.empty((*V.shape[:2], self.width), V.dtype)
        W[:, :, -1], by_layer = V.sum(axis=2), self._by_layer(W)
        for layer, users, places in self._uses(sets):
            product = layer.weights(V[users, :-1].reshape(-1, self.rows))
            by_layer[users, :, places] = product.reshape(len(users), -1, layer.width)
        return _completed(W)

    def _by_layer(self, W: Floats) -> Floats:
        """A view [set, class but the last, layer, feature]."""
        return W[:, :-1, :-1].reshape((len(W), W.shape[1] - 1, -1, self._layer_width), copy=False)

    def _uses(self, sets: Ints) -> Iterator[tuple[Features, Ints, Ints]]:
        """Each layer, those of `sets` that have it, and its place in each."""
        stop_if_abandoned()
        member, places = self._member[sets], self._places[sets]
        for layer in np.flatnonzero(member.any(axis=0)).tolist():
            users = np.flatnonzero(member[:, layer])
            yield self._layers[layer], users, places[users, layer]


def _completed(values: Floats) -> Floats:
    np.negative(values[:, :-1].sum(axis=1), out=values[:, -1])
    return values
