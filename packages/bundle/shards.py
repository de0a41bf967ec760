"""One of N parts of a build, which together give the bundle of a single run."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

from wazn.packages.errors import InputError

MAX_SHARDS = 10_000


@dataclass(frozen=True)
class Shard:
    """Part `index` of `count`, from 1."""

    index: int
    count: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """From `I/N`. 0 stands for N, so that a job array may count from 0 or from 1."""
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        index, count = map(int, match.groups()) if match else (0, 0)
        if not (index <= count and 1 <= count <= MAX_SHARDS):
            raise InputError(
                f"The shard {text!r} is not I/N, such as 2/8, with I at most N and N from 1 to "
                f"{MAX_SHARDS:,}."
            )
        return cls(index or count, count)

    @property
    def suffix(self) -> str:
        """The end of its file's name, in a folder."""
        return f".shard-{self.index}-of-{self.count}.h5"

    def share(self, batches: Iterable[int], costs: Iterable[int] | None = None) -> slice:
        """Its prompts, given the size of each batch. States depend on the batch, so none is cut.

        Shards get about equal `costs`, or else equal numbers of batches.
        """
        ends = [0, *accumulate(batches)]
        spent = range(len(ends)) if costs is None else [0, *accumulate(costs)]
        bounds = (spent[-1] * i // self.count for i in (self.index - 1, self.index))
        first, last = (bisect_left(spent, bound) for bound in bounds)
        return slice(ends[first], ends[last])


WHOLE = Shard(1, 1)
