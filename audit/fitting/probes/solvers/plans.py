"""Choose the solver for sets of one size by its cost, and cut the sets into jobs.

Only shapes decide, never a clock or the number of processors.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wazn.audit.fitting.parallel.workers import SMALL_BYTES
from wazn.audit.fitting.probes.solvers.design import Design
from wazn.audit.fitting.probes.solvers.fits import DualFit, Fit
from wazn.audit.fitting.probes.solvers.kernels import Kernels
from wazn.audit.fitting.probes.solvers.layers import MANY_ROWS
from wazn.audit.fitting.probes.solvers.logistic import logits_of, solve_logistic
from wazn.audit.fitting.probes.solvers.neighbours import FEWEST_SETS, solve_neighbours, typical
from wazn.audit.fitting.probes.solvers.primal import RANK, solve_primal
from wazn.audit.fitting.probes.solvers.ridge import solve_ridge, solve_ridge_primal
from wazn.packages.arrays import Floats

_SETS_A_JOB = 128
_LAYERS_IN_TURN = 3
_LARGE, _LIGHT = 10_000, 100_000
_VALUES_A_JOB = 1 << 20
_WORK_A_JOB = 2e10
_BYTES_A_JOB = 600_000_000
_MANY_CLASSES = 50
_GRAM_BYTES = 1_200_000_000
_NEIGHBOURS, _LARGEST_JACOBIAN = 256, 4_000


@dataclass(frozen=True)
class Plan:
    """A solver, the most sets for one job, and the bytes that such a job needs."""

    solve: Callable[[Kernels, NDArray[np.bool_]], Fit]
    sets: int
    memory: int
    is_light: bool = False
    """Whether its sets are mostly the interpreter's work, which threads can't share."""

    def jobs(self, member: NDArray[np.bool_]) -> list[NDArray[np.bool_]]:
        """An even number of them, where there are sets enough, and work enough for threads."""
        if len(member) == self.sets and (self.is_light or self.memory < SMALL_BYTES):
            return [member]
        count = max(-(-len(member) // self.sets), min(2, len(member)))
        return np.array_split(member, count + count % 2 * (len(member) > count))

    def starting_from(self, member: NDArray[np.bool_], logits: Floats) -> Self:
        """The same for a few logistic probes, each of which has logits of its own to start from."""
        starts = dict(zip(map(bytes, member), logits, strict=True))
        return replace(self, solve=partial(_solve_from, starts, self.solve))


class _NeighboursPlan(Plan):
    """Its jobs are the halves, quarters and so on of `neighbourly_order`."""

    def jobs(self, member: NDArray[np.bool_]) -> list[NDArray[np.bool_]]:
        parts = np.array_split(member, 2)
        while len(parts[0]) > self.sets:
            parts = [half for part in parts for half in np.array_split(part, 2)]
        return parts


def ridge_plan(kernels: Kernels, Y: Floats, alpha: float, member: NDArray[np.bool_]) -> Plan:
    """For the sets of `member` [set, layer], and counts Y [class, row]."""
    rows, width = Y.shape[1], _width(kernels, member[0])
    size = min(width, rows)
    solve = partial(solve_ridge_primal if width < rows else solve_ridge, Y=Y, alpha=alpha)
    return Plan(solve, int(min(_SETS_A_JOB, _WORK_A_JOB / (size**3 / 6) + 1)), 12 * size**2)


def logistic_plan(kernels: Kernels, Y: Floats, c: float, member: NDArray[np.bool_]) -> Plan:
    """As `ridge_plan`. Weighting every row by C poses the problem whose inverse penalty is C."""
    (classes, rows), width = Y.shape, _width(kernels, member[0])
    # scikit-learn fits two classes with one weight vector, which halves the softmax form's C.
    Y = Y * (c / 2 if classes == 2 else c)
    if kernels.explicit and classes < _MANY_CLASSES:
        if MANY_ROWS <= rows < width / 1.5 and 4 * rows**2 <= _GRAM_BYTES:
            return _dual_plan(kernels, partial(_solve_by_gram, Y=Y), 1, Y, 4 * rows**2)
        if rows >= MANY_ROWS or 2 * width <= rows:
            return _primal_plan(kernels, Y, member)
    if member[0].sum() == 1 and Y.size > _LARGE:  # no product to share, but neighbours are alike
        return _dual_plan(kernels, partial(_solve_in_turn, Y=Y), _LAYERS_IN_TURN, Y)
    if kernels.dense and len(member) >= 2 * FEWEST_SETS and Y.size - rows <= _LARGEST_JACOBIAN:
        solve, matrix = partial(solve_neighbours, Y=Y), 8 * Y.size**2
        return _NeighboursPlan(**vars(_dual_plan(kernels, solve, _NEIGHBOURS, Y, matrix)))
    start = None
    if (one := _starting_set(member)) is not None:
        start = logits_of(kernels, one, solve_logistic(kernels, one, Y))
    size = min(_SETS_A_JOB, _VALUES_A_JOB // Y.size + 1)
    if 4 * rows**2 * member.any(axis=0).sum() < SMALL_BYTES:  # the kernels are little work too
        size = min(size, len(member))
    return _dual_plan(kernels, partial(solve_logistic, Y=Y, start=start), size, Y)


def spread(k: int, layers: int) -> tuple[int, ...]:
    """The middle layer of each of k equal stretches of the model."""
    return tuple((2 * i + 1) * layers // (2 * k) for i in range(k))


def _primal_plan(kernels: Kernels, Y: Floats, member: NDArray[np.bool_]) -> Plan:
    (classes, rows), width, start = Y.shape, _width(kernels, member[0]), None
    rank = min(width, int(1.3 * RANK))
    memory = 4 * rank * (rows + classes * rank + min(width, rows)) + 60 * classes * (rows + width)
    if (one := _starting_set(member)) is not None:
        fit = solve_primal(kernels, one, Y)
        start = Design(kernels.explicit, one).scores(np.arange(1), np.dstack([fit.W, fit.b]))[0]
    shares_products = member[0].sum() > 1 or Y.size <= _LARGE
    size = int(np.clip(_BYTES_A_JOB // memory, 1, _SETS_A_JOB)) if shares_products else 1
    size = min(size, len(member))
    return Plan(partial(solve_primal, Y=Y, start=start), size, size * memory, rows * width < _LIGHT)


def _dual_plan(
    kernels: Kernels, solve: Callable[..., DualFit], sets: int, Y: Floats, extra: int = 0
) -> Plan:
    # Asking for the sketch makes it now, before the jobs share the kernels.
    return Plan(solve, sets, extra + sets * Y.shape[1] * (4 * kernels.nystrom.rank + 200 * len(Y)))


def _starting_set(member: NDArray[np.bool_]) -> NDArray[np.bool_] | None:
    """Of many sets, the one that is most like the rest. Its logits are a good start for them."""
    return typical(member) if len(member) > 16 else None


def _solve_from(
    starts: dict[bytes, Floats],
    solve: Callable[..., Fit],
    kernels: Kernels,
    member: NDArray[np.bool_],
) -> Fit:
    return solve(kernels, member, start=np.stack([starts[bytes(layers)] for layers in member]))


def _solve_in_turn(
    kernels: Kernels, member: NDArray[np.bool_], Y: Floats, start: Floats | None = None
) -> DualFit:
    """Fit the sets one by one, by default each starting from the logits of the one before."""
    fits, last = [], None
    for index, single in enumerate(member[:, None]):
        fits.append(solve_logistic(kernels, single, Y, last if start is None else start[index]))
        last = logits_of(kernels, single, fits[-1])
    return DualFit(np.concatenate([fit.A for fit in fits]), np.concatenate([fit.b for fit in fits]))


def _solve_by_gram(
    kernels: Kernels, member: NDArray[np.bool_], Y: Floats, start: Floats | None = None
) -> DualFit:
    """For one set with far more features than rows, whose products are cheaper with its own K."""
    return solve_logistic(kernels.summed(member[0]), member, Y, start)


def _width(kernels: Kernels, layers: NDArray[np.bool_]) -> int:
    """The features of a set; unless all layers are held as dense features, the rows."""
    if not kernels.explicit:
        return kernels.diagonals.shape[1]
    return int(layers.sum()) * kernels.explicit[0].width
