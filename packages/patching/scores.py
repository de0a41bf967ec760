"""The results of interventions, as a bundle's /behaviour holds them.

docs/reference/patching.md specifies them.
"""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from wazn.packages.arrays import Floats
from wazn.packages.bundle import Bundle
from wazn.packages.errors import InputError

VERSION = 2
"""Of the names and the meaning of the runs. The provenance states it."""
UNPATCHED = -1
"""The layer of a run in which nothing is changed."""

PAIRS, OTHER_PAIRS, STIMULUS = "pairs", "test-on", "stimulus"
ROOT, PATTERN, SLOT, ERASURE = "root", "pattern", "slot", "erasure"
"""The kinds of item. A stimulus has states, and no run."""
SIDES = ("base", "source")
METHODS = ("mean", "probe")
"""Of learning a direction: the mean difference, and a linear probe's weights."""
SHUFFLES = 20
RADICALS = (1, 2, 3)
CONCEPTS = ("radical1", "radical2", "radical3", "pattern")

type Erasure = Literal["all", "kept", "shuffled"]

_COLUMNS = {"item": "iu", "run": "U", "layer": "i", "answer": "iu", "logprob": "f"}


def patch_run(span: str, host: str) -> str:
    """The name of the run in which the `base` or the `source` takes the other's states."""
    return f"{span} into {host}"


def other_side(side: str) -> str:
    return "source" if side == "base" else "base"


def shuffled_span(method: str, number: int) -> str:
    """For `patch_run`, in which a method's own name stands for its true direction."""
    return f"shuffled {method} {number}"


def slot_run(
    base: int, source: int | None = None, across: bool = False, foreign: int | None = None
) -> str:
    """`base` and `source` are the radicals that each is about to write.

    In the base's word so far, a letter of neither root may stand for the radical `foreign`.
    """
    name = f"slot {base}"
    if source:
        name += f" from {source}"
    if across:
        name += " across"
    if foreign:
        name += f" with foreign {foreign}"
    return name


def hidden_radical(base: int, tested: int) -> int | None:
    """The radical `tested`, if a base that is about to write radical `base` could copy it."""
    return tested if tested < base else None


def erasure_run(concept: str, erasure: Erasure) -> str:
    """`kept` leaves in what tells the word's first letter, and `shuffled` is its control."""
    names = {
        "all": f"erase {concept}",
        "kept": f"erase {concept} but the first letter",
        "shuffled": f"erase shuffled {concept} but the first letter",
    }
    return names[erasure]


def left_in(concept: str, words: Sequence[str], patterns: Sequence[str]) -> list[Sequence[str]]:
    """The labellings that the eraser of a claim keeps. By chance, a radical tells a little of the
    pattern, and so its eraser would harm that too."""
    first_letters = [word[0] for word in words]
    return [first_letters] if concept == "pattern" else [first_letters, patterns]


def is_patching(bundle: Bundle) -> bool:
    """Whether `wazn patch` wrote it."""
    return bundle.stated("patching") is not None


class Scores:
    """A bundle's log-probabilities, by run."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        if (version := bundle.stated("patching", "version")) not in range(1, VERSION + 1):
            raise InputError(
                f"{bundle.path} holds interventions of version {version}, and this wazn reads "
                f"versions up to {VERSION}. Upgrade wazn."
            )
        self.version = int(version)
        self._columns: dict[str, Any] = {n: bundle.array(f"behaviour/{n}") for n in _COLUMNS}
        for name, values in self._columns.items():
            if values.ndim != 1 or values.dtype.kind not in _COLUMNS[name]:
                raise InputError(f"{bundle.path}: /behaviour/{name} has the wrong type or shape.")
        names, self._runs = np.unique(self._columns["run"], return_inverse=True)
        self._codes = {name: code for code, name in enumerate(names.tolist())}

    def __contains__(self, run: str) -> bool:
        return run in self._codes

    def layers(self, run: str) -> list[int]:
        """Those after which the run's intervention was made."""
        layers = np.unique(self._columns["layer"][self._runs == self._codes.get(run, -1)])
        if not len(layers) or layers[0] < 0 or layers[-1] >= self._bundle.layers:
            raise InputError(f"{self._bundle.path} has no run {run!r} at the model's layers.")
        return list(layers.tolist())

    def items(self, run: str) -> list[int]:
        """Those that have the run."""
        rows = self._runs == self._codes.get(run, -1)
        return list(np.unique(self._columns["item"][rows]).tolist())

    def of(self, run: str, items: Sequence[int], layers: Sequence[int], answers: int) -> Floats:
        """[item, layer, answer], for items and layers in ascending order."""
        columns = self._columns
        rows = np.flatnonzero(
            (self._runs == self._codes.get(run, -1)) & np.isin(columns["item"], items)
        )
        keys = np.array([columns[name][rows] for name in ("item", "layer", "answer")])
        order = np.lexsort(keys[::-1])
        if len(rows) != len(items) * len(layers) * answers or not np.array_equal(
            keys[:, order],
            np.reshape(np.meshgrid(items, layers, range(answers), indexing="ij"), (3, -1)),
        ):
            raise InputError(
                f"{self._bundle.path}: /behaviour doesn't hold the run {run!r} once for each "
                "item, layer and answer."
            )
        return columns["logprob"][rows[order]].astype(float).reshape(len(items), len(layers), -1)
