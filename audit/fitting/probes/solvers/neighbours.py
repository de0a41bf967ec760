"""The logistic probe for many sets of layers that are much alike, with one Jacobian for them all.

The optimum's logits F solve F = A K + b and Σ_rows A = 0, where A = Y − w softmax(F). Newton's
method would need each set's own Jacobian, I + K H. Sets of neighbouring layers have nearly the
same, so here one is factorised for their mean, and Anderson's acceleration ("Iterative Procedures
for Nonlinear Integral Equations", 1965) makes up the difference. A set is done when its own
duality gap is small, and one that gets there too slowly is handed to Newton's method. Arrays are
[set, class, row].
"""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from wazn.audit.fitting.probes.solvers import logistic
from wazn.audit.fitting.probes.solvers.fits import DualFit
from wazn.audit.fitting.probes.solvers.kernels import Kernels
from wazn.audit.fitting.probes.solvers.logistic import dot, log_softmax, solve_logistic
from wazn.packages.arrays import Floats, Ints

FEWEST_SETS = 48
"""With fewer, the factorisation costs more than it saves."""

_GAP = 1e-11
_NEAR = 1e-5
"""At this gap A K is computed once more in float64. Its later changes are too small to spoil it."""
_HISTORY = 6
_PATIENCE, _DECADES_A_STEP = 8, 0.25
"""After so many steps, the gap must have fallen this fast."""
_UNEXPLAINED = 0.1
"""Roughly the share of a row's K that the other rows don't explain."""


def neighbourly_order(depths: Ints) -> Ints:
    """Of sets [set, place], such that each half, quarter and so on holds sets that are alike."""
    if len(depths) < 2 * FEWEST_SETS:
        return np.arange(len(depths))
    order = np.argsort(depths[:, depths.var(axis=0).argmax()], kind="stable")
    return np.concatenate(
        [half[neighbourly_order(depths[half])] for half in np.array_split(order, 2)]
    )


def typical(member: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Of sets [set, layer], the one that is most like the rest."""
    depths = np.nonzero(member)[1].reshape(len(member), -1)
    return member[[abs(depths - np.median(depths, axis=0)).sum(axis=1).argmin()]]


def solve_neighbours(kernels: Kernels, member: NDArray[np.bool_], Y: Floats) -> DualFit:
    """Fit each set of `member` [set, layer], all of one size."""
    start = logistic.logits_of(kernels, one := typical(member), solve_logistic(kernels, one, Y))
    fit, solved = _accelerate(kernels, member, Y, start)
    if not solved.all():
        others = solve_logistic(kernels, member[~solved], Y, start)
        fit.A[~solved], fit.b[~solved] = others.A, others.b
    return fit


def _accelerate(
    kernels: Kernels, member: NDArray[np.bool_], Y: Floats, start: Floats
) -> tuple[DualFit, NDArray[np.bool_]]:
    """The fits, and which of them are at their optimum."""
    w, scale = Y.sum(axis=0), logistic.loss_scale(Y)
    jacobian = _Jacobian(kernels.mean_gram(member), w, np.exp(log_softmax(start[None]))[0])
    F = np.repeat(start[None], len(member), axis=0)
    fit = DualFit(np.zeros_like(F), np.zeros((*F.shape[:2], 1)))
    A, AK, b = np.zeros_like(F), np.zeros_like(F), fit.b.copy()
    live, solved, exact = np.arange(len(F)), *np.zeros((2, len(F)), bool)
    anderson, step = _Anderson(len(F), start.size), 0
    while len(live):
        P = np.exp(log_softmax(F))
        A, previous = Y - w * P, A
        AK += kernels.times(member[live], (A - previous).astype(np.float32))
        h = _trace(w, P)[:, None]
        R = AK + b - F
        dF, db = jacobian.solve(R, A.sum(axis=2), h)
        b, R = b + db, R + db
        weights = h + jacobian.least_curvature
        gap = dot(R, weights * R) + dot(dF, weights * dF)
        done = exact & (gap <= _GAP * scale)
        fit.A[live[done]], fit.b[live[done]], solved[live[done]] = A[done], b[done], True
        if (near := ~exact & (gap <= _NEAR * scale)).any():
            AK[near], exact = kernels.times(member[live[near]], A[near]), exact | near
        if not step:
            allowed = np.maximum(gap, _NEAR * scale)
        elif step > _PATIENCE:
            allowed = allowed / 10**_DECADES_A_STEP
        dF = logistic.within_reach(dF)
        F += anderson.step(dF, jacobian.metric) if step else dF
        step += 1
        if not (going := ~done & ((step <= _PATIENCE) | (gap <= allowed))).all():
            live, exact, allowed = live[going], exact[going], allowed[going]
            F, A, AK, b = F[going], A[going], AK[going], b[going]
            anderson.keep(going)
    return fit, solved


def _trace(w: Floats, P: Floats) -> Floats:
    """Of each row's H, for probabilities P [..., class, row]."""
    return w * (1 - np.einsum("...cn,...cn->...n", P, P))


class _Jacobian:
    """I + K H at probabilities P [class, row], bordered by the intercept's equations."""

    def __init__(self, K: Floats, w: Floats, P: Floats) -> None:
        # Logits matter only up to a constant for each row, so one class's worth is left out.
        self._basis = basis = linalg.helmert(len(P)).astype(np.float32)
        free, rows, mean = len(basis), len(K), basis @ P
        H = w * (np.einsum("ac,bc,cn->abn", basis, basis, P) - mean[:, None] * mean)
        H = np.where(abs(H) < 1e-12 * w, 0, H).astype(np.float32)  # or they would be subnormal
        matrix = np.eye(free * (rows + 1), dtype=np.float32)
        for a in range(free):
            of_class = slice(a * rows, (a + 1) * rows)
            matrix[of_class, :-free] += (K[:, None] * H[a]).reshape(rows, -1)
            matrix[of_class, a - free] = -1
        matrix[-free:] = np.hstack([H.reshape(free, -1), np.zeros((free, free))])
        # The transpose is in LAPACK's own order, so it isn't copied.
        self._factors = linalg.lu_factor(matrix.T, overwrite_a=True, check_finite=False)
        self._unexplained, self._h = _UNEXPLAINED * K.diagonal() / free, _trace(w, P)
        self.least_curvature = self._h.mean() / 100
        self.metric = np.sqrt(self._h + self.least_curvature).astype(np.float32)

    def solve(self, R: Floats, sums: Floats, h: Floats) -> tuple[Floats, Floats]:
        """dF and db for the residuals R and Σ A. `h` has the trace of each row's true H."""
        basis, free = self._basis, len(self._basis)
        right = np.hstack([(basis @ R.astype(np.float32)).reshape(len(R), -1), sums @ basis.T])
        right = right.astype(np.float32).T
        solved = linalg.lu_solve(self._factors, right, trans=1, check_finite=False).T
        dF = basis.T @ solved[:, :-free].reshape(len(R), free, -1)
        dF *= (1 + self._unexplained * self._h) / (1 + self._unexplained * h)
        return dF, (solved[:, -free:] @ basis)[:, :, None]


class _Anderson:
    """Corrects each set's step by how its last few steps changed the next."""

    def __init__(self, sets: int, size: int) -> None:
        self._changes, self._moves = np.zeros((2, sets, _HISTORY, size), np.float32)
        self._last: tuple[Floats, Floats] | None = None
        self._count = 0

    def step(self, dF: Floats, metric: Floats) -> Floats:
        """The step to take in place of dF. `metric` weighs the rows."""
        step, residual = dF.reshape(len(dF), -1), (dF * metric).reshape(len(dF), -1)
        correction = np.zeros_like(step)
        if self._last:
            slot, self._count = self._count % _HISTORY, self._count + 1
            self._changes[:, slot] = change = residual - self._last[0]
            self._moves[:, slot] = step - self._last[1]
            length = np.sqrt(np.vecdot(change, change))[:, None] + np.float32(1e-30)
            self._changes[:, slot] /= length
            self._moves[:, slot] /= length
            D, E = self._changes[:, : self._count], self._moves[:, : self._count]
            normal = D @ D.mT + 1e-5 * np.eye(D.shape[1], dtype=np.float32)
            correction = (np.linalg.solve(normal, D @ residual[:, :, None]).mT @ E)[:, 0]
        self._last = residual, correction
        return (step - correction).reshape(dF.shape)

    def keep(self, sets: NDArray[np.bool_]) -> None:
        self._changes, self._moves = self._changes[sets], self._moves[sets]
        self._last = self._last and (self._last[0][sets], self._last[1][sets])
