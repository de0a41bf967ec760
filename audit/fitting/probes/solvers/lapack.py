"""Cholesky's factorisation, in a form that is free to run on several threads at once.

SciPy's Python wrappers hold the interpreter's lock for a whole call. Its Cython interface gives
the same routines, which ctypes calls without the lock.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import LowLevelCallable
from scipy.linalg import cython_blas, cython_lapack

from wazn.packages.arrays import Floats


def cholesky(symmetric: Floats) -> bool:
    """Overwrite the upper triangle with U, where UᵀU is the matrix; False if there is no such U."""
    n, failed = _integer(len(symmetric)), ctypes.c_int64(0)
    _routine(cython_lapack, "potrf", symmetric.dtype)(
        b"L", n, _address(symmetric), n, ctypes.byref(failed)
    )
    return not failed.value


class Cholesky:
    """For preconditioners: a matrix's factor, or a diagonal bound's if rounding has spoilt it."""

    def __init__(self, symmetric: Floats) -> None:
        diagonal = np.abs(symmetric.diagonal())
        factor = symmetric if cholesky(symmetric) else np.diag(np.sqrt(len(symmetric) * diagonal))
        self._like = len(factor), factor.dtype
        self._trsv, n = _routine(cython_blas, "trsv", factor.dtype), _integer(len(factor))
        self._arguments = b"N", n, _address(factor), n

    def solve_in_place(self, vector: Floats) -> None:
        """Multiply by the inverse. potrs takes several times as long on a single vector."""
        if (vector.size, vector.dtype) != self._like:
            raise ValueError(f"{vector.size} values of {vector.dtype} don't fit {self._like}.")
        x = _address(vector)
        self._trsv(b"L", b"N", *self._arguments, x, _ONE)
        self._trsv(b"L", b"T", *self._arguments, x, _ONE)


def cholesky_solve(factor: Floats, rows: Floats) -> Floats:
    """rows · (UᵀU)⁻¹."""
    if factor.shape != (rows.shape[1],) * 2:
        raise ValueError(f"The shapes {factor.shape} and {rows.shape} don't fit.")
    solved = np.array(rows, factor.dtype, order="C")
    n, potrs = _integer(len(factor)), _routine(cython_lapack, "potrs", factor.dtype)
    potrs(b"L", n, _integer(len(solved)), _address(factor), n, _address(solved), n, _integer(0))
    return solved


def _integer(value: int) -> Any:
    return ctypes.byref(ctypes.c_int64(value))  # little-endian, so it serves 32 bits too


def _address(array: NDArray[Any]) -> Any:
    return ctypes.byref(ctypes.c_char.from_buffer(array.data))  # refuses all but C order


_ONE = _integer(1)


@cache
def _routine(module: Any, name: str, dtype: np.dtype[Any]) -> Any:
    exported = LowLevelCallable.from_cython(module, {"f": "s", "d": "d"}[dtype.char] + name)
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return ctypes.CFUNCTYPE(None)(unwrap(exported.function, exported.signature.encode()))
