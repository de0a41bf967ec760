"""One label of one bundle, as a probing problem."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wazn.audit.fitting.probes.training import TrainingSet
from wazn.audit.fitting.tasks.states import States
from wazn.audit.inference.scoring import HeldOut
from wazn.packages.arrays import Ints
from wazn.packages.splits import SPLITS
from wazn.packages.tables.table import Table


@dataclass(frozen=True, eq=False)
class Task:
    """The items that have a label, with the states that belong to them."""

    bundle: str
    target: str
    items: Table
    rows: Ints
    """Each item's row of the states."""
    states: States

    @property
    def layers(self) -> int:
        return self.states.layers

    @property
    def size(self) -> int:
        """The training items times the classes, which a probe's cost goes by."""
        return len(self.split("train")) * len(self.classes)

    @cached_property
    def classes(self) -> list[str]:
        return sorted(set(self.items[self.target]))

    @cached_property
    def labels(self) -> Ints:
        """Each item's index into `classes`."""
        index = {name: i for i, name in enumerate(self.classes)}
        return np.array([index[name] for name in self.items[self.target]])

    @cached_property
    def groups(self) -> NDArray[np.str_]:
        return np.array(self.items["group"])

    def split(self, *names: str) -> Ints:
        """The items of these splits."""
        return np.flatnonzero(np.isin(self._splits, names))

    @cached_property
    def _splits(self) -> NDArray[np.str_]:
        return np.array(self.items["split"])

    def held_out(self, name: str) -> HeldOut:
        """A split's labels and clusters, for scoring."""
        items, sentences = self.split(name), self.items.get("sentence")
        return HeldOut(self.labels[items], self.groups[items], [sentences[i] for i in items])

    def training(self, items: Ints | None = None, layers: Sequence[int] = ()) -> TrainingSet:
        """Prepare to fit probes, by default on the train split and every layer."""
        items = self.split("train") if items is None else items
        return TrainingSet(
            self.states.read, layers or range(self.layers), self.rows[items], self.labels[items]
        )

    def take(self, kept: Sequence[int]) -> Self:
        """The same task on some of its items."""
        return replace(self, items=self.items.take(kept), rows=self.rows[list(kept)])

    def used(self) -> Self:
        """Without the items that are in none of the three splits."""
        return self.take(self.split(*SPLITS).tolist())

    def where(self, **values: str) -> Self:
        """The same task on the items that have these values."""
        rows = zip(*(self.items[name] for name in values), strict=True)
        return self.take([i for i, row in enumerate(rows) if row == tuple(values.values())])

    def labelled(self, target: str) -> Self:
        """The task of predicting another column, on the items that have it."""
        return replace(
            self.take([i for i, label in enumerate(self.items[target]) if label]), target=target
        )

    def with_column(self, name: str, cells: Sequence[str]) -> Self:
        """The same task with another split, or other labels."""
        return replace(self, items=self.items.with_columns(**{name: cells}))
