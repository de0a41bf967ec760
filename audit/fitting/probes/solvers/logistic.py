"""Multinomial logistic regression to its optimum, for many sets of layers at once.

For class counts Y [class, row] with row weights w, each set's probe minimises

    −Σ Y log softmax(F) + ½ ⟨A, A K⟩,    F = A K + b,

whose optimum has A = Y − w softmax(F) and Σ_rows A = 0. Newton's method runs in float64, and its
linear equations are solved by preconditioned conjugate gradients in float32: rounding there can
cost a step but not accuracy. Arrays are [set, class, row].
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wazn.audit.fitting.probes.solvers.curvature import Curvature
from wazn.audit.fitting.probes.solvers.fits import DualFit
from wazn.audit.fitting.probes.solvers.kernels import Kernels
from wazn.audit.fitting.probes.solvers.preconditioners import precondition
from wazn.packages.arrays import Floats

TOLERANCE = 1e-7
"""On the last step's decrement. The weights' squared error after it is `_FORCING` times that."""

# For the first steps the loss is expanded about logits that may lag behind the weights, moving at
# most `_REACH` a row. That tames Newton's overshoot row by row, where a line search shortens all.
_LEAD_IN, _WARM_LEAD_IN = 5, 2
_REACH = 3
_FORCING = 0.03**2
_ROUGH_FORCING = 0.02
"""Until the lead-in's last step, the model is too far off to be worth solving well."""
_FLOAT32_STEPS = 25
MAX_STEPS = 200
_WARM_STEPS = 20
"""A start that is confidently wrong leaves Newton's method crawling, so then it begins afresh."""
MAX_PRODUCTS = 2_000


def solve_logistic(
    kernels: Kernels,
    member: NDArray[np.bool_],
    Y: Floats,
    start: Floats | None = None,
) -> DualFit:
    """Fit each set of `member` [set, layer].

    `start` may hold logits [class, row] that are near every set's optimum.
    """
    w, tolerance = Y.sum(axis=0), TOLERANCE * loss_scale(Y)
    F, lead_in = first_logits(Y, len(member), start)
    A, b = Y - w * np.exp(log_softmax(F)), np.zeros((*F.shape[:2], 1))
    # The free intercept moves as a feature of variance `s` whose penalty is centred on its
    # current value (an augmented Lagrangian), so the optimum is that of no penalty.
    s = (10 if len(Y) < 50 else 3) * (member @ kernels.diagonals).mean(axis=1)[:, None, None]
    s += 100 / loss_scale(Y)
    sketch = kernels.nystrom.sketch(member, s)
    live = np.arange(len(A))
    AK: Floats = kernels.times(member, A.astype(np.float32)).astype(np.float64)
    for step in steps_from(start):
        unsolved, A_, F_, s_ = member[live], A[live], F[live], s[live]
        log_P = log_softmax(F_)
        q = w * np.exp(log_P)
        residual = Y - q - A_
        # Zero but for the intercept's constraint, and for the logits' lag during the lead-in.
        offset = s_ * A_.sum(axis=2, keepdims=True) + AK[live] + b[live] - F_
        is_rough = step + 1 < lead_in
        dA = _newton_direction(
            kernels, unsolved, [sketch.Z[g] for g in live], sketch.rest[live], tolerance,
            _ROUGH_FORCING if is_rough else _FORCING,
            *(x.astype(precision(step)) for x in (q, residual, offset, s_)),
        )  # fmt: skip
        dAK: Floats
        if step + 1 == lead_in:  # from here on, A K is exact
            dAK = kernels.times(unsolved, A + dA) - AK
        else:
            dAK = kernels.times(unsolved, dA.astype(np.float32) if is_rough else dA)
        db = s_ * (A_ + dA).sum(axis=2, keepdims=True)
        dF = dAK + db
        if step < lead_in:
            t, decrement = np.ones_like(s_), np.full(len(live), np.inf)
        else:
            t = step_length(Y, log_P, dF, dot(dA, AK[live]), dot(dA, dAK))
            # Saturated logits have no curvature, and then only its own term shows the intercept.
            decrement = dot(dA, dAK) + dot(db, db / s_) + dot(dF, Curvature.of(q)(dF))
        A[live] += t * dA
        AK[live] += t * dAK
        b[live] += t * db
        change = AK + b - F
        F += within_reach(change) if is_rough else change
        live = live[~(decrement <= tolerance)]
        if not len(live):
            return DualFit(A, b)
    check_start_was_at_fault(start, len(live))
    afresh = solve_logistic(kernels, member[live], Y)
    A[live], b[live] = afresh.A, afresh.b
    return DualFit(A, b)


def _newton_direction(
    kernels: Kernels,
    member: NDArray[np.bool_],
    Z: Sequence[Floats],
    d: Floats,
    tolerance: float,
    forcing: float,
    q: Floats,
    residual: Floats,
    offset: Floats,
    s: Floats,
) -> Floats:
    """dA = residual − H v, where the logits' change v solves (I + K H) v = K residual + offset.

    That operator is self-adjoint under ⟨x, H y⟩, and ⟨r, H r⟩ is the quadratic model's duality
    gap, so stopping on it guarantees descent.
    """
    H = Curvature.of(np.maximum(q, 1e-12))  # below this lie slow subnormal numbers
    M = precondition(Z, d, H)

    def K(U: Floats, which: NDArray[np.bool_]) -> Floats:
        return kernels.times(member & which[:, None], U) + s * U.sum(axis=2, keepdims=True)

    on = np.ones(len(q), bool)
    dA, v, p = residual.copy(), np.zeros_like(q), np.zeros_like(q)
    r = K(residual, on) + offset
    rz = np.ones(len(q), q.dtype)
    for _ in range(MAX_PRODUCTS):
        Hr = H(r)
        gain = np.abs(dot(dA, v + r)) + dot(v, residual - dA)
        on &= dot(r, Hr) > forcing * np.maximum(gain, tolerance)
        if not on.any():
            break
        z = M(r, on)
        rz, previous = dot(z, Hr), rz
        on &= rz > 0
        p = z + ratio(rz, previous, on) * p
        Hp = H(p)
        Bp = p + K(Hp, on)
        length = ratio(rz, dot(Hp, Bp), on)
        v += length * p
        dA -= length * Hp
        r -= length * Bp
    exact = dA.astype(np.float64)
    return exact - exact.mean(axis=1, keepdims=True)


def logits_of(kernels: Kernels, single: NDArray[np.bool_], fit: DualFit) -> Floats:
    """One set's on the training rows, [class, row]."""
    return np.asarray((kernels.times(single, fit.A) + fit.b)[0])


def first_logits(Y: Floats, sets: int, start: Floats | None) -> tuple[Floats, int]:
    """With the steps of their lead-in.

    By default each row's labels get 99%, as they nearly do from a probe on wide states.
    """
    F = np.log(Y / Y.sum(axis=0) + 0.01 / len(Y)) if start is None else start
    F = np.broadcast_to(F, (sets, *Y.shape))
    return F - F.mean(axis=1, keepdims=True), _LEAD_IN if start is None else _WARM_LEAD_IN


def steps_from(start: Floats | None) -> range:
    return range(MAX_STEPS if start is None else _WARM_STEPS)


def check_start_was_at_fault(start: Floats | None, unsolved: int) -> None:
    """Only probes that were given a start get another try."""
    if start is None:
        raise ArithmeticError(f"{unsolved} logistic probes did not converge.")


def within_reach(change: Floats) -> Floats:
    """As much of a change in the logits as the lead-in takes in one step."""
    return change * (_REACH / np.maximum(_REACH, np.ptp(change, axis=1, keepdims=True)))


def precision(step: int) -> type[np.floating]:
    """Of the conjugate gradients. A probe that takes many steps may be held up by rounding."""
    return np.float32 if step < _FLOAT32_STEPS else np.float64


def step_length(
    Y: Floats, log_P: Floats, dF: Floats, linear: Floats | float, square: Floats | float
) -> Floats:
    """Halve each set's step until its objective doesn't rise."""
    before = -(Y * log_P).sum(axis=(1, 2))
    t = np.ones(len(dF))
    for _ in range(40):
        loss = -(Y * log_softmax(log_P + t[:, None, None] * dF)).sum(axis=(1, 2))
        worse = ~(loss + t * linear + t * t * square / 2 <= before + 1e-9 * (1 + before))
        if not worse.any():
            break
        t[worse] /= 2
    return t[:, None, None]


def loss_scale(Y: Floats) -> float:
    """Rows that weigh less than 1, as under a small C, shrink the loss. Tolerances must follow."""
    return min(1.0, float(Y.sum(axis=0).min()))


def log_softmax(F: Floats) -> Floats:
    """Over the classes."""
    F = F - F.max(axis=1, keepdims=True)
    return F - np.log(np.exp(F).sum(axis=1, keepdims=True))


def dot(X: Floats, Y: Floats) -> Floats:
    return np.vecdot(X.reshape(len(X), -1), Y.reshape(len(Y), -1))


def ratio(top: Floats, bottom: Floats, where: NDArray[np.bool_]) -> Floats:
    return np.divide(top, bottom, out=np.zeros_like(top), where=where & (bottom > 0))[:, None, None]
