"""The hidden states that a task probes, which are read one layer at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Self

import numpy as np

from wazn.packages.arrays import Floats
from wazn.packages.bundle import Bundle, View

_FEW_BYTES = 150_000_000


@dataclass(frozen=True, eq=False)
class States:
    view: View
    layers: int
    rows: int
    read: Callable[[int], Floats]
    """Gives a layer as [row, width]."""

    @classmethod
    def of(cls, bundle: Bundle, view: View) -> Self:
        return cls(
            view,
            bundle.layers_at(view),
            bundle.row_count,
            partial(bundle.deduplicated_states, view),
        )

    @cached_property
    def width(self) -> int:
        return int(self.read(0).shape[1])

    @property
    def are_few(self) -> bool:
        """Whether all the layers take little memory."""
        return 4 * self.layers * self.rows * self.width <= _FEW_BYTES

    def held(self) -> Self:
        """The same, with each layer read only once if they are few."""

        @cache
        def read(layer: int) -> Floats:
            states = self.read(layer).view()
            states.flags.writeable = False
            return states

        return replace(self, read=read) if self.are_few else self

    def followed_by(self, other: Self) -> Self:
        """With another bundle's rows after these."""

        def read(layer: int) -> Floats:
            return np.vstack([self.read(layer), other.read(layer)])

        return replace(self, rows=self.rows + other.rows, read=read)
