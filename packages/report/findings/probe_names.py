"""What a probe is called among a report's predictions."""

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import Self

LayerSet = tuple[int, ...]
"""The layers whose states a probe sees, concatenated."""


class Reads(StrEnum):
    """What a probe reads its layers with. The values start the stored names."""

    LINEAR = "layers"
    WITH_TEXT = "text + layers"
    PERCEPTRON = "mlp"


STRONGER, WEAKER = "stronger", "weaker"

_OF_LAYERS = re.compile(
    rf"({'|'.join(map(re.escape, Reads))}) (\d{{1,9}}(?:\+\d{{1,9}})*)"
    rf"(?:, (?:{STRONGER}|{WEAKER}) penalty)?"
)


def at_penalty(name: str, step: str) -> str:
    """The name of the same probe, or role, under the next `STRONGER` or `WEAKER` penalty."""
    return f"{name}, {step} penalty"


class ProbeName(str):
    """It is also its stored name, such as `layers 7+8`. A baseline or a system has no layers."""

    reads: Reads | None = None
    layers: tuple[int, ...] = ()

    @classmethod
    def of(cls, layers: Iterable[int], reads: Reads = Reads.LINEAR) -> Self:
        numbers = tuple(layers)
        name = cls(f"{reads} {'+'.join(map(str, numbers))}")
        name.reads, name.layers = reads, numbers
        return name

    @classmethod
    def stored(cls, name: str) -> Self:
        """From a name that may have come from a file."""
        if isinstance(name, cls):
            return name
        parsed = cls(name)
        if match := _OF_LAYERS.fullmatch(name):
            parsed.reads, parsed.layers = Reads(match[1]), tuple(map(int, match[2].split("+")))
        return parsed
