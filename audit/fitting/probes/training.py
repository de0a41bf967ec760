"""The labelled rows that probes are fitted to."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property

import numpy as np

from wazn.audit.fitting.probes.features import LayerFeatures
from wazn.audit.fitting.probes.solvers.kernels import Kernels
from wazn.audit.fitting.probes.solvers.preconditioners import sketch_rank
from wazn.packages.arrays import Floats, Ints
from wazn.packages.runtime import checkpoints
from wazn.packages.runtime.environment import describe_environment


class TrainingSet:
    """Labelled rows with their features and kernels, ready for any number of probes.

    `read(layer)` gives [row, width], and `rows` and `labels` have an entry for each training
    item. Features are standardised over those items, unless they are sparse or `standardise` is
    off; both are for logistic regression only.
    """

    def __init__(
        self,
        read: Callable[[int], Floats],
        layers: Sequence[int],
        rows: Ints,
        labels: Ints,
        standardise: bool = True,
    ) -> None:
        self.layers = list(layers)
        self.rows, row = np.unique(rows, return_inverse=True)
        self.classes, label = np.unique(labels, return_inverse=True)
        self.counts = np.zeros((len(self.classes), len(self.rows)))
        """[class, row]: repeated rows are merged into weights."""
        np.add.at(self.counts, (label, row), 1)
        w = self.counts.sum(axis=0)
        self.features = LayerFeatures(read, self.layers, self.rows, w, standardise)

    @cached_property
    def kernels(self) -> Kernels:
        return Kernels(
            (self.features(layer, self.rows)[0] for layer in self.layers),
            len(self.layers),
            self.counts.sum(axis=0),
            sketch_rank(*self.counts.shape),
        )

    @cached_property
    def digest(self) -> str:
        """Of all that its probes' answers depend on."""
        return checkpoints.digest(_versions(), self.counts, self.features.digest())


@cache
def _versions() -> dict[str, str]:
    return describe_environment("scipy")
