"""Write a GGUF file from safetensors, without torch and one tensor at a time."""

from pathlib import Path

import gguf
import numpy as np

from wazn.builder.models.convert.architectures import Tensor, describe_model
from wazn.builder.models.convert.checkpoint import Checkpoint
from wazn.builder.models.convert.vocabulary import add_vocabulary, check_vocabulary, load_tokenizer
from wazn.packages import progress
from wazn.packages.errors import InputError, first_few

CONVERTER_VERSION = 1
"""Part of the cache key: raise it whenever the output changes."""

_Type = gguf.GGMLQuantizationType
_WEIGHTS = {
    "f16": (_Type.F16, gguf.LlamaFileType.MOSTLY_F16),
    "f32": (_Type.F32, gguf.LlamaFileType.ALL_F32),
    "bf16": (_Type.BF16, gguf.LlamaFileType.MOSTLY_BF16),
    "q8_0": (_Type.Q8_0, gguf.LlamaFileType.MOSTLY_Q8_0),
}
# llama.cpp adds these to float32 activations without converting them.
_ALWAYS_F32 = ("position_embd.weight", "token_types.weight")


def convert_folder(folder: Path, output: Path, name: str, weights: str) -> None:
    """Convert a llama, qwen2, qwen3, gpt2 or bert checkpoint, storing matrices as `weights`."""
    if weights not in _WEIGHTS:
        raise InputError(f"The weight type {weights!r} is not one of {first_few(_WEIGHTS)}.")
    matrix_type, file_type = _WEIGHTS[weights]
    checkpoint = Checkpoint(folder, name)
    writer = gguf.GGUFWriter(output, checkpoint.architecture)
    writer.add_name(name)
    writer.add_file_type(file_type)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    try:
        tensors = describe_model(checkpoint, writer)
        tokenizer = load_tokenizer(checkpoint)
        add_vocabulary(checkpoint, tokenizer, writer)
    except (KeyError, TypeError, ValueError, ZeroDivisionError) as error:
        raise InputError(f"Can't convert {name}: its settings lack or garble {error}.") from error
    types = [_storage(tensor, matrix_type) for tensor in tensors]
    for tensor, kind in zip(tensors, types, strict=True):
        size = int(np.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind)))
        writer.add_tensor_info(tensor.name, tensor.shape, np.dtype("f4"), size, raw_dtype=kind)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        with progress.task(f"Converting {name} to GGUF", len(tensors)) as advance:
            for tensor, kind in zip(tensors, types, strict=True):
                values = np.ascontiguousarray(tensor.load(), np.float32)
                largest = np.finfo("f2" if kind == _Type.F16 else "f4").max
                if not -largest <= values.min() <= values.max() <= largest:
                    raise InputError(
                        f"Can't convert {name}: {tensor.name} has values that are NaN or too "
                        f"large for {kind.name}. If they are large, try `wazn convert --type f32`."
                    )
                writer.write_tensor_data(gguf.quantize(values, kind))
                advance(1)
    finally:
        writer.close()
    check_vocabulary(tokenizer, output, name)


def _storage(tensor: Tensor, matrix_type: _Type) -> _Type:
    if len(tensor.shape) == 1 or tensor.name in _ALWAYS_F32:
        return _Type.F32
    return _Type.F16 if tensor.shape[-1] % gguf.GGML_QUANT_SIZES[matrix_type][0] else matrix_type
