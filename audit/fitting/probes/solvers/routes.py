"""Choose the solver for sets of one size by its cost, and cut the sets into jobs.

Only shapes decide, never a clock or the number of processors.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from wazn.audit.fitting.parallel.workers import SMALL_BYTES
from wazn.audit.fitting.probes.solvers.design import Design
from wazn.audit.fitting.probes.solvers.fits import DualFit, Fit
from wazn.audit.fitting.probes.solvers.kernels import Kernels
from wazn.audit.fitting.probes.solvers.logistic import logits_of, solve_logistic
from wazn.audit.fitting.probes.solvers.neighbours import FEWEST_SETS, solve_neighbours, typical
from wazn.audit.fitting.probes.solvers.primal import RANK, solve_primal
from wazn.audit.fitting.probes.solvers.ridge import solve_ridge, solve_ridge_primal
from wazn.packages.arrays import Floats

MANY_ROWS = 3_000
"""With fewer, the dual is the quicker unless the sets are narrow."""

_MANY_CLASSES = 50
_LARGEST_JACOBIAN = 4_000
_GRAM_BYTES = 1_200_000_000
_LARGE = 10_000
"""In rows times classes."""
_SETS_A_JOB, _NEIGHBOURS_A_JOB = 128, 256
_VALUES_A_JOB = 1 << 20
_WORK_A_JOB = 2e10
_BYTES_A_JOB = 600_000_000


@dataclass(frozen=True)
class Route:
    """A solver, the sets [set, layer] of each of its jobs, and the bytes that a job needs."""

    solve: Callable[[Kernels, NDArray[np.bool_]], Fit]
    jobs: list[NDArray[np.bool_]]
    memory: int


def ridge_route(kernels: Kernels, Y: Floats, alpha: float, member: NDArray[np.bool_]) -> Route:
    """For the sets of `member` [set, layer], and counts Y [class, row]."""
    rows, width = Y.shape[1], _width(kernels, member[0])
    size = min(width, rows)
    solve = partial(solve_ridge_primal if width < rows else solve_ridge, Y=Y, alpha=alpha)
    most = int(min(_SETS_A_JOB, _WORK_A_JOB / (size**3 / 6) + 1))
    return Route(solve, _jobs(member, most), 12 * size**2)


def logistic_route(kernels: Kernels, Y: Floats, c: float, member: NDArray[np.bool_]) -> Route:
    """As `ridge_route`. Weighting every row by C poses the problem whose inverse penalty is C."""
    (classes, rows), width = Y.shape, _width(kernels, member[0])
    # scikit-learn fits two classes with one weight vector, which halves the softmax form's C.
    Y = Y * (c / 2 if classes == 2 else c)
    if kernels.explicit and classes < _MANY_CLASSES:
        if MANY_ROWS <= rows < width / 1.5 and 4 * rows**2 <= _GRAM_BYTES:
            memory = 4 * rows**2 + _dual_bytes(kernels, Y, 1)
            return Route(partial(_solve_by_gram, Y=Y), list(member[:, None]), memory)
        if rows >= MANY_ROWS or 2 * width <= rows:
            return _primal_route(kernels, Y, member)
    if kernels.dense and len(member) >= 2 * FEWEST_SETS and Y.size - rows <= _LARGEST_JACOBIAN:
        memory = 8 * Y.size**2 + _dual_bytes(kernels, Y, _NEIGHBOURS_A_JOB)
        return Route(partial(solve_neighbours, Y=Y), _halves(member), memory)
    return _dual_route(kernels, Y, member)


def _dual_route(kernels: Kernels, Y: Floats, member: NDArray[np.bool_]) -> Route:
    start = None
    if (one := _starting_set(member)) is not None:
        start = logits_of(kernels, one, solve_logistic(kernels, one, Y))
    solve = partial(solve_logistic, Y=Y, start=start)
    most = min(_SETS_A_JOB, _VALUES_A_JOB // Y.size + 1, len(member))
    memory = _dual_bytes(kernels, Y, most)
    kernel_bytes = 4 * Y.shape[1] ** 2 * member.any(axis=0).sum()
    if most == len(member) and max(memory, kernel_bytes) < SMALL_BYTES:
        return Route(solve, [member], memory)
    return Route(solve, _jobs(member, most), memory)


def _primal_route(kernels: Kernels, Y: Floats, member: NDArray[np.bool_]) -> Route:
    (classes, rows), width, start = Y.shape, _width(kernels, member[0]), None
    rank = min(width, int(1.3 * RANK))
    memory = 4 * rank * (rows + classes * rank + min(width, rows)) + 60 * classes * (rows + width)
    if (one := _starting_set(member)) is not None:
        fit = solve_primal(kernels, one, Y)
        start = Design(kernels.explicit, one).scores(np.arange(1), np.dstack([fit.W, fit.b]))[0]
    shares_products = member[0].sum() > 1 or Y.size <= _LARGE
    most = int(np.clip(_BYTES_A_JOB // memory, 1, _SETS_A_JOB)) if shares_products else 1
    memory *= min(most, len(member))
    jobs = [member] if memory < SMALL_BYTES and len(member) <= most else _jobs(member, most)
    return Route(partial(solve_primal, Y=Y, start=start), jobs, memory)


def _dual_bytes(kernels: Kernels, Y: Floats, sets: int) -> int:
    # Asking for the sketch makes it now, before the jobs share the kernels.
    return sets * Y.shape[1] * (4 * kernels.nystrom.rank + 200 * len(Y))


def _jobs(member: NDArray[np.bool_], most: int) -> list[NDArray[np.bool_]]:
    """Of at most so many sets each, and an even number of them where there are sets enough."""
    pairs = math.ceil(len(member) / (2 * most))
    return np.array_split(member, min(2 * pairs, len(member)))


def _halves(member: NDArray[np.bool_]) -> list[NDArray[np.bool_]]:
    """The halves, quarters and so on of `neighbourly_order`, until they are small enough."""
    parts = np.array_split(member, 2)
    while len(parts[0]) > _NEIGHBOURS_A_JOB:
        parts = [half for part in parts for half in np.array_split(part, 2)]
    return parts


def _starting_set(member: NDArray[np.bool_]) -> NDArray[np.bool_] | None:
    """Of many sets, the one that is most like the rest. Its logits are a good start for them."""
    return typical(member) if len(member) > 16 else None


def _solve_by_gram(kernels: Kernels, member: NDArray[np.bool_], Y: Floats) -> DualFit:
    """For one set with far more features than rows, whose products are cheaper with its own K."""
    return solve_logistic(kernels.summed(member[0]), member, Y)


def _width(kernels: Kernels, layers: NDArray[np.bool_]) -> int:
    """The features of a set; unless all layers are held as dense features, the rows."""
    if not kernels.explicit:
        return kernels.diagonals.shape[1]
    return int(layers.sum()) * kernels.explicit[0].width
