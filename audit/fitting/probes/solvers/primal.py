"""The logistic probe by Newton's method on its weights, for sets with many rows or few features.

Real states leave such problems so ill-conditioned that the dual needs many hundreds of products.
Here conjugate gradients need under a hundred. As in the dual they run in float32, where rounding
can cost a step but not accuracy. Arrays are [set, class, row] or [set, class, feature].
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wazn.audit.fitting.probes.solvers import logistic
from wazn.audit.fitting.probes.solvers.class_blocks import ClassBlocks
from wazn.audit.fitting.probes.solvers.curvature import Curvature, class_curvatures
from wazn.audit.fitting.probes.solvers.design import Design
from wazn.audit.fitting.probes.solvers.fits import PrimalFit
from wazn.audit.fitting.probes.solvers.kernels import Kernels
from wazn.audit.fitting.probes.solvers.logistic import dot, log_softmax, ratio
from wazn.packages.arrays import Floats, Ints

RANK = 640
"""The directions that the preconditioner starts with. It gets more if a step proves slow."""
_LARGEST_BLOCKS = 1 << 26
_SLOW_STEP = 60
_STALE = 1.0
"""The curvatures' relative change at which a preconditioner is made anew."""
_ROUGH, _FINE = 0.04, 1e-3
"""The share of a step's gain that may be left, far from the optimum and near it."""


def solve_primal(
    kernels: Kernels, member: NDArray[np.bool_], Y: Floats, start: Floats | None = None
) -> PrimalFit:
    """Fit each set of `member` [set, layer], all of one size. The rest is as in the dual."""
    X, w, sets = Design(kernels.explicit, member), Y.sum(axis=0), np.arange(len(member))
    # Under a weak penalty, little holds the weights that the training rows don't need.
    scale = logistic.loss_scale(Y) / max(1.0, float(w.min()))
    # `about` is where the loss is expanded. During the lead-in it lags behind the logits F.
    about, lead_in = logistic.first_logits(Y, len(sets), start)
    solved, F = np.zeros((len(sets), len(Y), X.width)), np.zeros_like(about)
    W, penalty = solved.copy(), np.r_[np.ones(X.width - 1), 0]
    M = [_Preconditioner(X, index) for index in sets.tolist()]
    for step in logistic.steps_from(start):
        log_P = log_softmax(about)
        q = w * np.exp(log_P)
        H = Curvature.of(np.maximum(q, 1e-12).astype(logistic.precision(step)))
        for blocks, of_set in zip(M, H.q, strict=True):
            blocks.suit(of_set)
        if step < lead_in:
            pull = (Y - q).astype(np.float32) - H((F - about).astype(np.float32))
        descent = X.weights(sets, pull if step < lead_in else Y - q) - penalty * W
        dW, dF = _direction(X, sets, M, H, descent, scale)
        if step < lead_in:
            W, F = W + dW, F + dF
            about += logistic.within_reach(F - about)
            if step + 1 < lead_in:
                continue
        else:
            moved = penalty * dW
            W += logistic.step_length(Y, log_P, dF, dot(moved, W), dot(moved, dW)) * dW
            solved[sets] = W
            live = ~(dot(dW, descent) <= logistic.TOLERANCE * scale)
            if not live.any():
                return PrimalFit(solved[:, :, :-1], solved[:, :, -1:])
            sets, W, M = sets[live], W[live], [M[g] for g in np.flatnonzero(live)]
        W -= W.mean(axis=1, keepdims=True)
        about = X.scores(sets, W)
    logistic.check_start_was_at_fault(start, len(sets))
    del M
    afresh = solve_primal(kernels, member[sets], Y)
    solved[sets] = np.dstack([afresh.W, afresh.b])
    return PrimalFit(solved[:, :, :-1], solved[:, :, -1:])


class _Preconditioner:
    """One set's blocks, which are kept for as long as they serve."""

    def __init__(self, X: Design, index: int) -> None:
        self._layers, self._rank = X.layers_of(index), RANK
        self.blocks = ClassBlocks(self._layers, RANK)
        self._made_for: Floats | None = None
        self.products = 0
        """Those of the last step."""

    def suit(self, q: Floats) -> None:
        h = class_curvatures(q)
        wider = min(2 * self._rank, int((_LARGEST_BLOCKS / len(h)) ** 0.5), h.shape[1])
        if self.products > _SLOW_STEP and not self.blocks.is_whole and wider > 1.2 * self._rank:
            self._rank, self._made_for = wider, None
            self.blocks = ClassBlocks(self._layers, wider)
        old = self._made_for
        if (
            old is None
            or (abs(h - old).sum(axis=1) > _STALE * np.minimum(h, old).sum(axis=1)).any()
        ):
            self.blocks.update(q)
            self._made_for = h
        self.products = 0


def _direction(
    X: Design,
    sets: Ints,
    M: Sequence[_Preconditioner],
    H: Curvature,
    descent: Floats,
    scale: float,
) -> tuple[Floats, Floats]:
    """Newton's step and its change in the logits, for a loss of this `scale`."""
    r, on = descent.astype(H.q.dtype), np.arange(len(sets))
    dW, dF, p = np.zeros_like(r), np.zeros_like(H.q), np.zeros_like(r)
    rz, gain = np.ones(len(r), r.dtype), np.zeros(len(r))
    for _ in range(logistic.MAX_PRODUCTS):
        z = r.astype(np.float32)
        for g, residual in zip(on.tolist(), z, strict=True):
            M[g].blocks.solve_in_place(residual)
        z -= z.mean(axis=1, keepdims=True)
        rz, previous = dot(r, z), rz
        p *= (rz / previous)[:, None, None]
        p += z
        forcing = np.clip(gain / scale, _FINE, _ROUGH)
        if not (going := rz > forcing * np.maximum(gain, logistic.TOLERANCE * scale)).all():
            on, r, p, rz, gain = on[going], r[going], p[going], rz[going], gain[going]
            H = Curvature(H.q[going], H.share[going])
            if not len(on):
                break
        Xp = X.scores(sets[on], p)
        Ap = X.weights(sets[on], H(Xp))
        Ap[:, :, :-1] += p[:, :, :-1]
        length = ratio(rz, dot(p, Ap), rz > 0)
        dW[on] += length * p
        dF[on] += length * Xp
        r -= length * Ap
        gain += length.ravel() * rz
        for g in on.tolist():
            M[g].products += 1
    return dW.astype(np.float64), dF.astype(np.float64)
