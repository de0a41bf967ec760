"""Which whole scores fit a printed mean, SD and count of wins?"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

MAX_SCORES = 20
MAX_STEPS = 200_000
"""A search stops after this many steps, which take about a fifth of a second."""


class TooManySteps(Exception):
    """The search was cut short."""


@dataclass
class Search:
    """Sets of `count` scores out of `tested`. The steps of all its searches count together."""

    count: int
    tested: int
    steps: int = 0

    def sets(
        self, total: int, squares: range, selected: int, wins: int | None
    ) -> Iterator[list[int]]:
        """Ascending scores with this sum and a sum of squares in `squares`.

        With `wins`, exactly that many of them lie below `selected`.
        """
        bounds = [(0, self.tested)] * self.count
        if wins is not None:
            bounds = [(0, selected - 1)] * wins + [(selected, self.tested)] * (self.count - wins)
        self.step()
        if squares and len(bounds) == self.count:
            yield from self._extend([], bounds, total, squares.start, squares.stop - 1)

    def step(self, count: int = 1) -> None:
        """Count steps of work."""
        self.steps += count
        if self.steps > MAX_STEPS:
            raise TooManySteps

    def _extend(
        self, chosen: list[int], bounds: list[tuple[int, int]], total: int, least: int, most: int
    ) -> Iterator[list[int]]:
        """Add the next smallest score. The rest must sum to `total`, their squares in a range."""
        left = len(bounds)
        low, high = max([bounds[0][0], *chosen[-1:]]), min(bounds[0][1], total // left)
        if left == 1:
            if low <= total <= high and least <= total * total <= most:
                yield [*chosen, total]
            return
        room = left * most - total * total
        if room < 0:
            return
        # Samuelson: no value lies further than √(n − 1) standard deviations from the mean.
        low = max(low, (total - math.isqrt((left - 1) * room) - 1) // left)
        low = max(low, total - sum(top for _, top in bounds[1:]))
        for score in range(low, high + 1):
            self.step()
            # The squares are largest when all but one of the rest equal this score.
            if (left - 1) * score**2 + (total - (left - 1) * score) ** 2 < least:
                break
            rest = (total - score, least - score**2, most - score**2)
            yield from self._extend([*chosen, score], bounds[1:], *rest)
