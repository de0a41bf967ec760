"""A GGUF's header, read without its weights and written again with changes.

The gguf package's reader needs the whole file, and takes many seconds over a large vocabulary.
"""

import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from gguf import GGUF_DEFAULT_ALIGNMENT, GGUFValueType

from wazn.packages.errors import InputError

_FORMATS = dict(enumerate("BbHhIif?")) | {10: "Q", 11: "q", 12: "d"}
"""struct's code for each type of number, by its `GGUFValueType`."""
_LONGEST_VALUE = 1 << 28
_ABOUT_THE_FILE = ("split.", "quantize.", "general.alignment")


@dataclass(frozen=True)
class TensorInfo:
    """A tensor's entry. `shape` is in NumPy's order, and `offset` counts from the first tensor."""

    name: str
    shape: tuple[int, ...]
    kind: int
    offset: int


@dataclass(frozen=True)
class Header:
    """Each setting's value is kept as the file has it: its type, and then its bytes."""

    settings: Mapping[str, bytes]
    tensors: Sequence[TensorInfo]
    size: int = 0

    def value(self, key: str, default: str | float) -> str | float:
        """A setting that is one number or one string."""
        if (stored := self.settings.get(key)) is None:
            return default
        if (kind := int.from_bytes(stored[:4], "little")) in _FORMATS:
            return struct.unpack(f"<{_FORMATS[kind]}", stored[4:])[0]
        return stored[12:].decode(errors="replace") if kind == GGUFValueType.STRING else default

    @property
    def data_start(self) -> int:
        """Where the first tensor lies in the file that this was read from."""
        alignment = int(self.value("general.alignment", 0)) or GGUF_DEFAULT_ALIGNMENT
        return self.size + -self.size % alignment

    def to_bytes(self) -> bytes:
        """As the start of a file in one part, whose tensors have the default alignment."""
        kept = {k: v for k, v in self.settings.items() if not k.startswith(_ABOUT_THE_FILE)}
        parts = [b"GGUF", struct.pack("<IQQ", 3, len(self.tensors), len(kept))]
        parts += [_string(key) + value for key, value in kept.items()]
        for tensor in self.tensors:
            rank = len(tensor.shape)
            numbers = (rank, *reversed(tensor.shape), tensor.kind, tensor.offset)
            parts += [_string(tensor.name), struct.pack(f"<I{rank}QIQ", *numbers)]
        return (joined := b"".join(parts)) + padding(len(joined))


def setting(value: str | int) -> bytes:
    """A string, or a number from 0 to 2³² − 1, as a value of `Header.settings`."""
    if isinstance(value, str):
        return struct.pack("<I", GGUFValueType.STRING) + _string(value)
    return struct.pack("<II", GGUFValueType.UINT32, value)


def padding(size: int) -> bytes:
    """What must follow a header or a tensor of this size."""
    return bytes(-size % GGUF_DEFAULT_ALIGNMENT)


def read_header(read: Callable[[int], bytes], name: str) -> Header:
    """Take the header, and no more, from the start of a file or a download."""
    seen = bytearray()

    def take(size: int) -> bytes:
        if size > _LONGEST_VALUE or len(data := read(size)) < size:
            raise InputError(f"{name} is damaged: its header is cut short or garbled.")
        seen.extend(data)
        return data

    def number(size: int) -> int:
        return int.from_bytes(take(size), "little")

    def pass_over(kind: int, count: int = 1) -> None:
        if kind in _FORMATS:
            take(count * struct.calcsize(_FORMATS[kind]))
        elif kind == GGUFValueType.STRING:
            for _ in range(count):
                take(number(8))
        else:
            raise InputError(f"{name} is damaged: its header has a value of unknown type {kind}.")

    if take(4) != b"GGUF" or number(4) not in (2, 3):
        raise InputError(f"{name} is not a GGUF model, or is one of a kind that wazn can't read.")
    tensor_count, setting_count = number(8), number(8)
    settings, tensors = {}, []
    for _ in range(setting_count):
        key, start = take(number(8)).decode(errors="replace"), len(seen)
        if (kind := number(4)) == GGUFValueType.ARRAY:
            pass_over(number(4), number(8))
        else:
            pass_over(kind)
        settings[key] = bytes(seen[start:])
    for _ in range(tensor_count):
        tensor = take(number(8)).decode(errors="replace")
        shape = [number(8) for _ in range(number(4))]
        tensors.append(TensorInfo(tensor, tuple(reversed(shape)), number(4), number(8)))
    return Header(settings, tensors, len(seen))


def _string(text: str) -> bytes:
    return struct.pack("<Q", len(data := text.encode())) + data
