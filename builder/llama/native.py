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
import numpy as np
from numpy.typing import NDArray

F32, F16, BF16, NO_OPERATION = 0, 1, 30, 0
"""In `enum ggml_type` and `enum ggml_op`."""
_ERROR_LEVEL = 4
_GELU_ERF = 16
"""In `enum ggml_unary_op`."""
_errors: deque[str] = deque(maxlen=4)
_folder = Path(llama_cpp.llama_cpp._base_path)
_ggml = ctypes.CDLL(str(next(_folder.glob("*ggml-base*"))))
_listing = ctypes.CDLL(str(next(_folder.glob("*ggml.*"))))


def bind(name: str, result: Any, *more: Any) -> Any:
    """A function of ggml's whose first argument is an address."""
    # These are quick, and handing the GIL to another context's thread would cost more.
    return ctypes.PYFUNCTYPE(result, ctypes.c_void_p, *more)((name, _ggml))


def bind_listing(name: str, result: Any, *arguments: Any) -> Any:
    """A function of the library that lists ggml's back ends."""
    return ctypes.CFUNCTYPE(result, *arguments)((name, _listing))


tensor_name = bind("ggml_get_name", ctypes.c_char_p)
tensor_operation = bind("ggml_op_desc", ctypes.c_char_p)
tensor_rows = bind("ggml_nrows", ctypes.c_int64)
tensor_bytes = bind("ggml_nbytes", ctypes.c_size_t)
tensor_copy = bind(
    "ggml_backend_tensor_get", None, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t
)
tensor_write = bind(
    "ggml_backend_tensor_set", None, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t
)
_is_contiguous = bind("ggml_is_contiguous", ctypes.c_bool)
_is_on_host = bind("ggml_backend_buffer_is_host", ctypes.c_bool)
# A build that loads its CPU code at run time links none of these.
_linked = llama_cpp.llama_cpp._lib
MULTIPLIES_BF16 = bool(getattr(_linked, "ggml_cpu_has_avx512_bf16", int)())
"""Whether llama.cpp has the processor multiply BF16 as it is, faster than any float32."""
_WIDENERS = {
    kind: getattr(_linked, name)
    for kind, name in [(F16, "ggml_cpu_fp16_to_fp32"), (BF16, "ggml_cpu_bf16_to_fp32")]
    if hasattr(_linked, name)
}


class Tensor(ctypes.Structure):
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

    def operand(self, index: int) -> Tensor:
        return Tensor.from_address(self.src[index])

    def is_matrix(self, *types: int) -> bool:
        """Whether it is a contiguous matrix of one of these types, in the processor's memory."""
        return bool(
            self.type in types
            and (self.type == F32 or self.type in _WIDENERS)
            and self.ne[1] > 0
            and self.ne[2] == self.ne[3] == 1
            and self.buffer
            and _is_on_host(self.buffer)
            and _is_contiguous(ctypes.addressof(self))
        )

    def matrix(self) -> NDArray[np.float32]:
        """Its own memory, if it `is_matrix` in F32."""
        memory = (ctypes.c_char * self.nb[2]).from_address(self.data)
        return np.ndarray((self.ne[1], self.ne[0]), np.float32, memory)

    def rows(self, start: int, end: int) -> NDArray[np.float32]:
        """Some rows in float32, if it `is_matrix`. NumPy's own conversion is far slower."""
        if self.type == F32:
            return self.matrix()[start:end]
        wide = np.empty((end - start, self.ne[0]), np.float32)
        first = ctypes.c_void_p(self.data + start * self.nb[1])
        _WIDENERS[self.type](first, wide.ctypes, ctypes.c_int64(wide.size))
        return wide


def tensor_operands(tensor: int) -> Sequence[int]:
    """The addresses of a node's operands, and then zeros."""
    return Tensor.from_address(tensor).src


def replace_operation(tensor: int, operation: int) -> int:
    """Give a node another of `enum ggml_op`, and return its own. With 0 it isn't computed."""
    node = Tensor.from_address(tensor)
    original, node.op = node.op, operation
    return original


def make_gelu_exact(tensor: int) -> None:
    """If this node, which is yet to be computed, approximates GELU, let it use erf."""
    if tensor_operation(tensor) == b"GELU":
        Tensor.from_address(tensor).op_params[0] = _GELU_ERF


_blank = ctypes.create_string_buffer(1024)
if bind("ggml_get_name", ctypes.c_size_t)(_blank) != ctypes.addressof(_blank) + Tensor.name.offset:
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
