"""The parts of llama.cpp and ggml that llama-cpp-python doesn't wrap for us."""

import ctypes
import os
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# OpenMP reads these as llama.cpp loads. Spinning threads starve each other on a busy machine, and
# sleeping ones are slow to wake, so they spin for some microseconds only.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("GOMP_SPINCOUNT", "3000")

import llama_cpp

_ERROR_LEVEL = 4
_GELU_ERF = 16
"""In `enum ggml_unary_op`."""
_errors: deque[str] = deque(maxlen=4)
_ggml = ctypes.CDLL(str(next(Path(llama_cpp.llama_cpp._base_path).glob("*ggml-base*"))))


def _bind(name: str, result: Any, *more: Any) -> Any:
    return ctypes.CFUNCTYPE(result, ctypes.c_void_p, *more)((name, _ggml))


tensor_name = _bind("ggml_get_name", ctypes.c_char_p)
tensor_operation = _bind("ggml_op_desc", ctypes.c_char_p)
tensor_rows = _bind("ggml_nrows", ctypes.c_int64)
tensor_bytes = _bind("ggml_nbytes", ctypes.c_size_t)
tensor_copy = _bind(
    "ggml_backend_tensor_get", None, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t
)
tensor_write = _bind(
    "ggml_backend_tensor_set", None, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t
)


class _Tensor(ctypes.Structure):
    """The start of `struct ggml_tensor`, since ggml has no function that gives the operands."""

    _fields_ = (
        ("type", ctypes.c_int),
        ("buffer", ctypes.c_void_p),
        ("ne", ctypes.c_int64 * 4),
        ("nb", ctypes.c_size_t * 4),
        ("op", ctypes.c_int),
        ("op_params", ctypes.c_int32 * 16),
        ("flags", ctypes.c_int32),
        ("src", ctypes.c_size_t * 10),
        ("view_src", ctypes.c_void_p),
        ("view_offs", ctypes.c_size_t),
        ("data", ctypes.c_void_p),
        ("name", ctypes.c_char * 64),
    )


def tensor_operands(tensor: int) -> Sequence[int]:
    """The addresses of a node's operands, and then zeros."""
    return _Tensor.from_address(tensor).src


def replace_operation(tensor: int, operation: int) -> int:
    """Give a node another of `enum ggml_op`, and return its own. With 0 it isn't computed."""
    node = _Tensor.from_address(tensor)
    own, node.op = node.op, operation
    return own


def make_gelu_exact(tensor: int) -> None:
    """If this node, which is yet to be computed, approximates GELU, let it use erf."""
    if tensor_operation(tensor) == b"GELU":
        _Tensor.from_address(tensor).op_params[0] = _GELU_ERF


_blank = ctypes.create_string_buffer(1024)
if (
    _bind("ggml_get_name", ctypes.c_size_t)(_blank)
    != ctypes.addressof(_blank) + _Tensor.name.offset
):
    raise ImportError(
        "This llama-cpp-python lays tensors out anew. Install the one that wazn pins."
    )

llama: Any = llama_cpp
"""llama-cpp-python's low-level functions."""


def _keep_errors(level: int, text: bytes, _: object) -> None:
    if level == _ERROR_LEVEL:
        _errors.append(text.decode(errors="replace").strip())


_log_callback = llama.llama_log_callback(_keep_errors)
llama.llama_log_set(_log_callback, None)
llama.llama_backend_init()


def recent_errors() -> str:
    """What llama.cpp has complained of since the last call."""
    messages = "; ".join(_errors) or "it gave no reason"
    _errors.clear()
    return messages
