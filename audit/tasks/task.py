"""One label of one bundle, as a probing problem."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wazn.audit.inference.scoring import HeldOut
from wazn.audit.parallel.workers import Threads, Workers
from wazn.audit.probes.fitting import TrainingSet
from wazn.audit.probes.solvers.matrix_store import MatrixStore, StoredMatrix
from wazn.packages.arrays import Floats, Ints
from wazn.packages.bundle import Bundle
from wazn.packages.errors import InputError, first_few
from wazn.packages.splits import SPLITS
from wazn.packages.tables.table import Table

MAX_CLASSES = 2_000


@dataclass(frozen=True, eq=False)
class Task:
    """The items that have a label, with the states that belong to them."""

    bundle: str
    target: str
    items: Table
    rows: Ints
    layers: int
    read: Callable[[int], Floats]
    view: str = ""
    workers: Workers = field(default_factory=Threads)

    def __getstate__(self) -> dict[str, Any]:
        """For another machine, which has no bundle to read from."""
        store = MatrixStore()
        layers = [store.keep(self.read(layer)) for layer in range(self.layers)]
        return self.__dict__ | {"read": partial(_kept_layer, layers)}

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
        return np.flatnonzero(np.isin(self.items["split"], names))

    def held_out(self, name: str) -> HeldOut:
        """A split's labels and clusters, for scoring."""
        items, sentences = self.split(name), self.items.get("sentence")
        return HeldOut(self.labels[items], self.groups[items], [sentences[i] for i in items])

    def training(self, items: Ints | None = None, layers: Sequence[int] = ()) -> TrainingSet:
        """Prepare to fit probes, by default on the train split and every layer."""
        items = self.split("train") if items is None else items
        return TrainingSet(
            self.read,
            layers or range(self.layers),
            self.rows[items],
            self.labels[items],
            workers=self.workers,
        )

    def take(self, kept: Sequence[int]) -> Self:
        """The same task on some of its items."""
        return replace(self, items=self.items.take(kept), rows=self.rows[list(kept)])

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

    def check(self) -> None:
        """Refuse a task that can't be probed or tested, saying why."""
        subject = f"The target {self.target} of {self.items.source}"
        for name in SPLITS:
            if not len(self.split(name)):
                raise InputError(f"{subject} has no labelled item in the {name} split.")
        trained = set(self.labels[self.split("train")].tolist())
        if len(trained) < 2:
            only = first_few(self.classes[label] for label in trained)
            raise InputError(f"{subject} has only one class in the train split: {only}.")
        tested = Counter(self.labels[self.split("test")].tolist())
        if 2 * sum(n for label, n in tested.items() if label in trained) < tested.total():
            raise InputError(
                f"{subject} can't be probed on this split: {len(tested.keys() - trained):,} of the "
                f"{len(tested):,} classes in test never occur in train, and a probe can only "
                "answer with a class that it has seen. Its score would measure the split, not the "
                "model. Hold out something else, with `wazn split --by`."
            )
        if len(trained) > MAX_CLASSES:
            raise InputError(
                f"{subject} has {len(trained):,} classes; the limit is {MAX_CLASSES:,}."
            )
        if len(set(self.groups[self.split("test")])) < 2:
            raise InputError(
                f"{subject} has one group in test, and an interval needs at least two."
            )


def _kept_layer(layers: Sequence[StoredMatrix], layer: int) -> Floats:
    return layers[layer]()


def all_items(bundle: Bundle, name: str, view: str) -> Task:
    """A bundle's items with their states at `view`, before any target is chosen."""
    return Task(
        name,
        "",
        bundle.items,
        bundle.rows,
        bundle.layers_at(view),
        partial(bundle.deduplicated_states, view),
        view,
    )


def load_task(bundle: Bundle, name: str, target: str, view: str) -> Task:
    """The task of predicting `target` from the states at `view`.

    Unlabelled items are left out, and so are a study's prompts that state their labels.
    """
    whole = all_items(bundle, name, view)
    return (whole.where(kind="word") if bundle.stated("recipe", "study") else whole).labelled(
        target
    )
