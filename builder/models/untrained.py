"""The untrained control: a model's architecture and tokenizer, with seeded random weights."""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import gguf
from platformdirs import user_cache_path

from wazn.builder.models import find_gguf
from wazn.builder.models.convert.architectures import converting, read_config
from wazn.builder.models.files import ModelFiles
from wazn.builder.models.header import Header, TensorInfo, padding, read_header, setting
from wazn.builder.models.hub import locate_model, short_name
from wazn.builder.models.initialisation import Initialisation, has_usual_start, is_learnt
from wazn.packages import progress
from wazn.packages.errors import InputError
from wazn.packages.runtime.publish import cached, check_space, file_name

_SEED, _DEVIATION = "wazn.untrained.seed", "wazn.untrained.initializer_range"
_VERSION = 1
"""Part of the cache's key. Raise it whenever a seed gives other weights than before."""
_Type = gguf.GGMLQuantizationType
_FILE_TYPES = {
    _Type.Q8_0: gguf.LlamaFileType.MOSTLY_Q8_0,
    _Type.F16: gguf.LlamaFileType.MOSTLY_F16,
    _Type.F32: gguf.LlamaFileType.ALL_F32,
}


def untrained_gguf(model: str | Path, seed: int) -> ModelFiles:
    """A cached GGUF of a model as it was before training. Its name ends in "(untrained)"."""
    trained = find_gguf(model)
    source, kept = _read_source(trained)
    if odd := [t.name for t in source.tensors if is_learnt(t) and not has_usual_start(t)]:
        raise InputError(
            f"Can't make an untrained {trained.name}: wazn doesn't know how training starts its "
            f"tensor {odd[0]}. Capture a freshly initialised copy with another tool, and use "
            "`wazn import`."
        )
    original = locate_model(str(model))
    config = read_config(original.path, original.name)[1] if original.path.is_dir() else {}
    with converting(trained.name):
        start = Initialisation.of(source, config, seed)
    header = _untrained_header(source, start)
    key = hashlib.sha256(repr((_VERSION, start, kept)).encode() + header.to_bytes()).hexdigest()
    name = file_name(f"{short_name(trained.name)}-untrained-{key[:16]}", ".gguf")
    path = user_cache_path("wazn") / "models" / name
    cached(path, lambda draft: _write(draft, header, start, kept, trained.name))
    return ModelFiles(path, f"{trained.name} (untrained)", trained.revision)


def describe_weights(metadata: Callable[[str], str]) -> dict[str, Any]:
    """What a bundle's provenance says of a model's training, given its GGUF's header."""
    if not (seed := metadata(_SEED)):
        return {"untrained": False}
    return {"untrained": True, "seed": int(seed), "initializer_range": float(metadata(_DEVIATION))}


def _read_source(files: ModelFiles) -> tuple[Header, dict[str, bytes]]:
    """One header for all of a GGUF's parts, and the data of the tensors that aren't learnt."""
    headers, kept = [], {}
    for part in files.parts:
        with part.open("rb") as stream:
            headers.append(header := read_header(stream.read, str(part)))
            length = part.stat().st_size - header.data_start
            for tensor in header.tensors:
                is_known = tensor.kind in gguf.GGML_QUANT_SIZES and tensor.shape
                if not is_known or not 0 < _size(tensor) <= length - tensor.offset:
                    raise InputError(
                        f"{part} is damaged: its tensor {tensor.name} is cut short, or is of an "
                        "unknown type."
                    )
                if not is_learnt(tensor):
                    stream.seek(header.data_start + tensor.offset)
                    kept[tensor.name] = stream.read(_size(tensor))
    if not (tensors := [tensor for header in headers for tensor in header.tensors]):
        raise InputError(f"{files.path} holds no tensors, so it gives no architecture.")
    return Header(headers[0].settings, tensors), kept


def _untrained_header(source: Header, start: Initialisation) -> Header:
    tensors, offset = [], 0
    for tensor in source.tensors:
        tensors.append(stored := replace(tensor, kind=_storage(tensor), offset=offset))
        offset += _size(stored) + len(padding(_size(stored)))
    stated = {
        "general.file_type": setting(_file_type(tensors)),
        _SEED: setting(str(start.seed)),
        _DEVIATION: setting(str(start.deviation)),
    }
    return Header({**source.settings, **stated}, tensors)


def _storage(tensor: TensorInfo) -> int:
    """Any quantised tensor becomes Q8_0, since the gguf package can't write most of the others."""
    if tensor.kind == _Type.F32 or not is_learnt(tensor):
        return tensor.kind
    return _Type.Q8_0 if gguf.GGML_QUANT_SIZES[_Type(tensor.kind)][0] > 1 else _Type.F16


def _file_type(tensors: Sequence[TensorInfo]) -> int:
    kinds = {tensor.kind for tensor in tensors}
    return next((name for kind, name in _FILE_TYPES.items() if kind in kinds), 0)


def _size(tensor: TensorInfo) -> int:
    values, size = gguf.GGML_QUANT_SIZES[_Type(tensor.kind)]
    return math.prod(tensor.shape) // values * size


def _write(
    path: Path, header: Header, start: Initialisation, kept: Mapping[str, bytes], name: str
) -> None:
    check_space(path, sum(map(_size, header.tensors)))
    title = f"Drawing random weights for {name}"
    with path.open("wb") as stream, progress.task(title, len(header.tensors)) as advance:
        stream.write(header.to_bytes())
        for tensor in header.tensors:
            if tensor.name in kept:
                stream.write(kept[tensor.name])
            else:
                for rows in start.rows(tensor):
                    stream.write(gguf.quantize(rows, _Type(tensor.kind)).tobytes())
            stream.write(padding(_size(tensor)))
            advance(1)
