"""Choose the solver for sets of one size by its cost, and cut the sets into jobs.

Only shapes and counts of products decide, never a clock or the number of processors.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from wazn.audit.probes.solvers.fits import Fit
from wazn.audit.probes.solvers.kernels import Kernels
from wazn.audit.probes.solvers.layers import Features
from wazn.audit.probes.solvers.logistic import (
    TooManyProductsError,
    solve_in_turn,
    solve_logistic,
    training_logits,
)
from wazn.audit.probes.solvers.primal import primal_cost, solve_primal, solve_reduced
from wazn.audit.probes.solvers.ridge import solve_ridge, solve_ridge_primal
from wazn.packages.arrays import Floats

_SETS_A_JOB = 128
_LAYERS_IN_TURN = 3
_LARGE = 10_000
_VALUES_A_JOB = 1 << 20
_WORK_A_JOB = 2e10
_PRIMAL_FROM_ROWS = 2_000
"""With fewer, even the dual's worst case is quick."""
_PRIMAL_BYTES = 1_900_000_000
_NEWTON_STEPS = 12


@dataclass(frozen=True)
class Plan:
    """A solver, the most sets for one job, and the bytes that such a job needs."""

    solve: Callable[[Kernels, NDArray[np.bool_]], Fit]
    sets: int
    memory: int

    def jobs(self, member: NDArray[np.bool_]) -> list[NDArray[np.bool_]]:
        """An even number of them, where there are sets enough."""
        count = max(-(-len(member) // self.sets), min(2, len(member)))
        return np.array_split(member, count + count % 2 * (len(member) > count))


def ridge_plan(kernels: Kernels, Y: Floats, alpha: float, k: int, sets: int) -> Plan:
    """For this many sets of k layers, and counts Y [class, row]."""
    rows, width = Y.shape[1], _width(kernels, k)
    size = min(width, rows)
    solve = partial(solve_ridge_primal if width < rows else solve_ridge, Y=Y, alpha=alpha)
    return Plan(solve, int(min(_SETS_A_JOB, _WORK_A_JOB / (size**3 / 6) + 1)), 12 * size**2)


def logistic_plan(kernels: Kernels, Y: Floats, c: float, k: int, sets: int) -> Plan:
    """As `ridge_plan`. Weighting every row by C poses the problem whose inverse penalty is C."""
    (classes, rows), width = Y.shape, _width(kernels, k)
    # scikit-learn fits two classes with one weight vector, which halves the softmax form's C.
    Y = Y * (c / 2 if classes == 2 else c)
    in_turn = k == 1 and Y.size > _LARGE  # no product to share, but neighbours are alike
    primal, patience, start = None, None, None
    if kernels.dense and rows >= _PRIMAL_FROM_ROWS:
        cost, memory = primal_cost(rows, width, classes)
        read = rows * (width if isinstance(kernels.dense[0], Features) else k * rows / 2)
        # A product is bound by memory, unless many sets share it.
        product = read * max(40 / min(sets, 8) ** (k > 1), 6 * (classes - 1))
        if memory <= _PRIMAL_BYTES:
            solve = partial(solve_primal if width < rows else solve_reduced, Y=Y)
            primal, patience = Plan(solve, 1, memory), cost / product
    if primal or (sets > 16 and not in_turn):
        # A set spread over all depths shows how hard they are, and its logits are near theirs.
        layers = len(kernels.layers)
        typical = np.isin(np.arange(layers), spread(k, layers))[None]
        try:
            fit = solve_logistic(
                kernels, typical, Y, patience=patience and patience / _NEWTON_STEPS
            )
            start = training_logits(kernels, typical, fit)[0]
        except TooManyProductsError:
            assert primal
            return primal
    memory = rows * (4 * kernels.nystrom.rank + 200 * classes)
    if in_turn:
        return Plan(partial(solve_in_turn, Y=Y), _LAYERS_IN_TURN, memory)
    size = min(_SETS_A_JOB, _VALUES_A_JOB // Y.size + 1)
    return Plan(partial(solve_logistic, Y=Y, start=start), size, size * memory)


def _width(kernels: Kernels, k: int) -> int:
    """The features of k layers; for Gram matrices, the rows."""
    first = kernels.layers[0]
    return k * first.width if isinstance(first, Features) else len(first.diagonal)


def spread(k: int, layers: int) -> tuple[int, ...]:
    """The middle layer of each of k equal stretches of the model."""
    return tuple((2 * i + 1) * layers // (2 * k) for i in range(k))
