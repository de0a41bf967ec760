"""The threads of NumPy's and SciPy's linear algebra."""

import sys
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy  # noqa: F401, for its BLAS
from threadpoolctl import ThreadpoolController


def blas_threads(count: int | None) -> AbstractContextManager[Any]:
    """Limit them in a block. None leaves them as they are."""
    libraries = _libraries("scipy.linalg" in sys.modules)
    limit: AbstractContextManager[Any] = libraries.limit(limits=count, user_api="blas")
    return limit


@cache
def _libraries(_with_scipy: bool) -> Any:
    """Finding them takes longer than a small probe does. SciPy brings a BLAS of its own."""
    return ThreadpoolController()
