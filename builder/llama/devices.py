"""The GPUs that llama.cpp can use, and how a graph shows that a tensor moves between devices."""

import ctypes
import re

from wazn.builder.llama import native
from wazn.packages.errors import InputError

_DISCRETE, _INTEGRATED = 1, 2
"""In `enum ggml_backend_dev_type`."""
_COPY = re.compile(rb"[^#]+#(.+)#\d+")

_count = native.bind_listing("ggml_backend_dev_count", ctypes.c_size_t)
_device = native.bind_listing("ggml_backend_dev_get", ctypes.c_void_p, ctypes.c_size_t)
_kind = native.bind("ggml_backend_dev_type", ctypes.c_int)
_name = native.bind("ggml_backend_dev_name", ctypes.c_char_p)
_description = native.bind("ggml_backend_dev_description", ctypes.c_char_p)


def find_gpus() -> str:
    """Name those that llama.cpp will use: all discrete ones, or else the integrated ones."""
    devices = [_device(index) for index in range(_count())]
    for kind in (_DISCRETE, _INTEGRATED):
        if found := [b"%s (%s)" % (_description(d), _name(d)) for d in devices if _kind(d) == kind]:
            return b", ".join(found).decode(errors="replace")
    raise InputError(
        "llama.cpp finds no GPU: it was built for the CPU only, or the GPU's driver is missing. "
        "Leave --gpu out, or build it anew with\n"
        "  CMAKE_ARGS=-DGGML_CUDA=on pip install --force-reinstall --no-cache-dir --no-deps "
        f"llama-cpp-python=={native.llama.__version__}\n"
        "where GGML_VULKAN may stand for GGML_CUDA. On a Mac, a plain build has Metal."
    )


def original_name(tensor: int) -> bytes | None:
    """If this operand is one device's copy of a tensor on another, the name of that tensor."""
    copy = _COPY.fullmatch(native.tensor_name(tensor))
    return copy[1] if copy and not any(native.tensor_operands(tensor)) else None
