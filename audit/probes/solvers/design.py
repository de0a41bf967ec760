"""The features of some sets of layers, for the primal. One product serves all of a layer's sets.

Weights are [set, class, feature]: a set's layers side by side, and last the intercept. They sum to
zero over the classes, and so does every product, whose last class therefore comes free.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from wazn.audit.parallel.workers import stop_if_abandoned
from wazn.audit.probes.solvers.layers import Explicit
from wazn.packages.arrays import Floats, Ints


class Design:
    """For the sets of `member` [set, layer], which all have as many features."""

    def __init__(self, layers: Sequence[Explicit], member: NDArray[np.bool_]) -> None:
        self._layers, self._member = layers, member
        widths = member * [layer.width for layer in layers]
        self._starts = widths.cumsum(axis=1) - widths
        self.rows, self.width = len(layers[0].diagonal), int(widths[0].sum()) + 1

    def layers_of(self, index: int) -> list[Explicit]:
        return [self._layers[layer] for layer in np.flatnonzero(self._member[index]).tolist()]

    def scores(self, sets: Ints, W: Floats) -> Floats:
        """W Xᵀ, as [set, class, row], for the sets with these indices."""
        F = np.repeat(W[:, :, -1:], self.rows, axis=2)
        for layer, users, starts in self._uses(sets):
            own = sliding_window_view(W, layer.width, axis=2)[users, :-1, starts]
            F[users, :-1] += layer.scores(own.reshape(-1, layer.width)).reshape(*own.shape[:2], -1)
        return _completed(F)

    def weights(self, sets: Ints, V: Floats) -> Floats:
        """V X, for V [set, class, row]."""
        W = np.empty((*V.shape[:2], self.width), V.dtype)
        W[:, :, -1] = V.sum(axis=2)
        for layer, users, starts in self._uses(sets):
            own = layer.weights(V[users, :-1].reshape(-1, self.rows))
            windows = sliding_window_view(W, layer.width, axis=2, writeable=True)
            windows[users, :-1, starts] = own.reshape(len(users), -1, layer.width)
        return _completed(W)

    def _uses(self, sets: Ints) -> Iterator[tuple[Explicit, Ints, Ints]]:
        """Each layer, those of `sets` that have it, and where its features start in each."""
        stop_if_abandoned()
        member, starts = self._member[sets], self._starts[sets]
        for layer in np.flatnonzero(member.any(axis=0)).tolist():
            users = np.flatnonzero(member[:, layer])
            yield self._layers[layer], users, starts[users, layer]


def _completed(values: Floats) -> Floats:
    np.negative(values[:, :-1].sum(axis=1), out=values[:, -1])
    return values
