"""Choose the solver for groups of one size by its cost, and cut the groups into jobs.

Only shapes and counts of products decide, never a clock or the number of processors.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from wazn.audit.probes.solvers.kernels import Fit, Kernels
from wazn.audit.probes.solvers.layers import Features
from wazn.audit.probes.solvers.logistic import TooManyProductsError, solve_in_turn, solve_logistic
from wazn.audit.probes.solvers.primal import primal_cost, solve_primal, solve_reduced
from wazn.audit.probes.solvers.ridge import solve_ridge, solve_ridge_primal
from wazn.packages.arrays import Floats

_GROUPS_A_JOB = 128
_LAYERS_IN_TURN = 3
_LARGE = 10_000
_VALUES_A_JOB = 1 << 20
_WORK_A_JOB = 2e10
_PRIMAL_FROM_ROWS = 2_000
"""With fewer, even the dual's worst case is quick."""
_PRIMAL_BYTES = 1_900_000_000
_NEWTON_STEPS = 12


@dataclass(frozen=True)
class Probe:
    """L2 logistic regression with C = 1, or a ridge classifier with this `alpha`."""

    kind: Literal["logistic", "ridge"] = "logistic"
    alpha: float = 1.0


@dataclass(frozen=True)
class Plan:
    """A solver, the most groups for one job, and the bytes that such a job needs."""

    solve: Callable[[Kernels, NDArray[np.bool_]], Fit]
    groups: int
    memory: int

    def jobs(self, member: NDArray[np.bool_]) -> list[NDArray[np.bool_]]:
        """An even number of them, where there are groups enough."""
        count = max(-(-len(member) // self.groups), min(2, len(member)))
        return np.array_split(member, count + count % 2 * (len(member) > count))


def plan(kernels: Kernels, Y: Floats, probe: Probe, k: int, groups: int) -> Plan:
    """For this many groups of k layers, and counts Y [class, row]."""
    first, rows = kernels.layers[0], Y.shape[1]
    width = k * first.width if isinstance(first, Features) else rows
    if probe.kind == "ridge":
        size = min(width, rows)
        solve = partial(solve_ridge_primal if width < rows else solve_ridge, Y=Y, alpha=probe.alpha)
        return Plan(solve, int(min(_GROUPS_A_JOB, _WORK_A_JOB / (size**3 / 6) + 1)), 12 * size**2)
    # scikit-learn fits two classes with one weight vector, which halves the softmax form's C.
    return _logistic_plan(kernels, Y / 2 if len(Y) == 2 else Y, k, groups, width)


def _logistic_plan(kernels: Kernels, Y: Floats, k: int, groups: int, width: int) -> Plan:
    classes, rows = Y.shape
    in_turn = k == 1 and Y.size > _LARGE  # no product to share, but neighbours are alike
    primal, patience, start = None, None, None
    if kernels.dense and rows >= _PRIMAL_FROM_ROWS:
        cost, memory = primal_cost(rows, width, classes)
        read = rows * (width if isinstance(kernels.dense[0], Features) else k * rows / 2)
        # A product is bound by memory, unless many groups share it.
        product = read * max(40 / min(groups, 8) ** (k > 1), 6 * (classes - 1))
        if memory <= _PRIMAL_BYTES:
            solve = partial(solve_primal if width < rows else solve_reduced, Y=Y)
            primal, patience = Plan(solve, 1, memory), cost / product
    if primal or (groups > 16 and not in_turn):
        # A group spread over all depths shows how hard they are, and its logits are near theirs.
        layers = len(kernels.layers)
        typical = np.isin(np.arange(layers), spread(k, layers))[None]
        try:
            fit = solve_logistic(
                kernels, typical, Y, patience=patience and patience / _NEWTON_STEPS
            )
            start = fit.logits(kernels, typical)[0]
        except TooManyProductsError:
            assert primal
            return primal
    memory = rows * (4 * kernels.rank + 200 * classes)
    if in_turn:
        return Plan(partial(solve_in_turn, Y=Y), _LAYERS_IN_TURN, memory)
    size = min(_GROUPS_A_JOB, _VALUES_A_JOB // Y.size + 1)
    return Plan(partial(solve_logistic, Y=Y, start=start), size, size * memory)


def spread(k: int, layers: int) -> tuple[int, ...]:
    """The middle layer of each of k equal stretches of the model."""
    return tuple((2 * i + 1) * layers // (2 * k) for i in range(k))
