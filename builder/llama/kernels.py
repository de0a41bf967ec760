"""Compute with NumPy the nodes of llama.cpp's graph that its own CPU code is slow at.

Its products with F16 weights reach 70% of the processor's peak, and far less if the weights' rows
are not a multiple of four, as GPT-2's vocabulary isn't. A BLAS reaches 95%. Its exact GELU takes
one value at a time. Both here work in float32, on pieces that don't depend on the threads.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wazn.builder.llama import native
from wazn.builder.llama.native import Tensor

_FEWEST_TOKENS, _FEWEST_IF_UNEVEN = 56, 8
"""With fewer, widening the weights costs more than the BLAS saves."""
_ADDS_IN_F16 = b"FP16_VA = 1" in native.llama.llama_print_system_info()
"""As on ARM, where that puts the states over ten times further off. Exactness then comes first."""
_WEIGHT_TYPES = (native.F32, native.F16, *[native.BF16] * (not native.MULTIPLIES_BF16))
_WEIGHT_ROWS, _GELU_VALUES = 384, 32_768
_GELU_LOGIT = (2.22526424e-06, -6.09344114e-05, -0.000250952324, 0.0729398614, 1.59565515)
"""A minimax fit of logit(Φ(x)) / x as a polynomial in x². GELU is then within 4e-6."""

Kernel = Callable[[Tensor, int, int], None]
"""It computes the rows or values of a node from the first number to the second."""


class Kernels:
    """Takes nodes over from llama.cpp, which is told that they need no work."""

    def __init__(self, helpers: Executor, exact_gelu: bool) -> None:
        self._helpers, self._exact_gelu = helpers, exact_gelu
        self._taken: tuple[int, Kernel, int, int] | None = None
        self.threads = 1

    def take(self, address: int) -> bool:
        """Say whether `compute` is to be called for this node, once its operands are ready."""
        operation = native.tensor_operation(address)
        if operation == b"MUL_MAT":
            node = Tensor.from_address(address)
            weights, inputs = node.operand(0), node.operand(1)
            fewest = _FEWEST_IF_UNEVEN if node.ne[0] % 4 else _FEWEST_TOKENS
            if _ADDS_IN_F16 and weights.type == native.F16:
                fewest = 1
            if node.ne[1] >= fewest and _are_plain(weights, inputs, node):
                return self._claim(node, _multiply, node.ne[0], _WEIGHT_ROWS)
        elif operation == b"GELU" and self._exact_gelu:
            native.make_gelu_exact(address)
            node = Tensor.from_address(address)
            if _are_plain(None, node.operand(0), node):
                return self._claim(node, _gelu, node.ne[0] * node.ne[1], _GELU_VALUES)
        return False

    def compute(self, address: int) -> None:
        """Fill the node in, if it was taken."""
        if self._taken is None:
            return
        node = Tensor.from_address(address)
        (node.op, kernel, size, most), self._taken = self._taken, None
        count = -(-size // most)
        pieces = list(pairwise(size * piece // count for piece in range(count + 1)))

        def work(thread: int) -> None:
            with np.errstate(all="ignore"):  # states that aren't finite are refused later
                for start, end in pieces[thread :: self.threads]:
                    kernel(node, start, end)

        others = [self._helpers.submit(work, n) for n in range(1, min(self.threads, count))]
        work(0)
        for other in others:
            other.result()

    def _claim(self, node: Tensor, kernel: Kernel, size: int, most: int) -> bool:
        self._taken, node.op = (node.op, kernel, size, most), native.NO_OPERATION
        return True


def _are_plain(weights: Tensor | None, *others: Tensor) -> bool:
    """Whether all are matrices that NumPy can read: unquantised weights, and the rest in F32."""
    if weights is not None and not (
        weights.op == native.NO_OPERATION and weights.is_matrix(*_WEIGHT_TYPES)
    ):
        return False
    return all(tensor.is_matrix(native.F32) for tensor in others)


def _multiply(node: Tensor, start: int, end: int) -> None:
    weights = node.operand(0).rows(start, end)
    np.matmul(node.operand(1).matrix(), weights.T, out=node.matrix()[:, start:end])


def _gelu(node: Tensor, start: int, end: int) -> None:
    gelu(*(tensor.matrix().ravel()[start:end] for tensor in (node.operand(0), node)))


def gelu(x: NDArray[Any], out: NDArray[Any]) -> NDArray[Any]:
    """x Φ(x) = x / (1 + exp(-logit Φ(x))). `out` may be `x`."""
    square = x * x
    y = square * -_GELU_LOGIT[0]
    for coefficient in _GELU_LOGIT[1:-1]:
        y -= coefficient
        y *= square
    y -= _GELU_LOGIT[-1]
    y *= x
    np.exp(y, out=y)
    y += 1
    return np.divide(x, y, out=out)
