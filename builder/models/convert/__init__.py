"""Write a GGUF file from a transformers model, one tensor at a time."""

from pathlib import Path

import gguf
import numpy as np

from wazn.builder.models.convert.architectures import converting, read_config
from wazn.builder.models.convert.checkpoint import read_tensors, require_torch
from wazn.builder.models.convert.record import Tensor
from wazn.builder.models.convert.tokenizer import check_casing, check_vocabulary, load_tokenizer
from wazn.builder.models.convert.vocabulary import SPACE, add_vocabulary
from wazn.builder.models.files import PICKLED, is_bidirectional_decoder, vocabulary_file
from wazn.packages import progress
from wazn.packages.errors import InputError, first_few

_Type = gguf.GGMLQuantizationType
_WEIGHTS = {
    "f16": (_Type.F16, gguf.LlamaFileType.MOSTLY_F16),
    "f32": (_Type.F32, gguf.LlamaFileType.ALL_F32),
    "bf16": (_Type.BF16, gguf.LlamaFileType.MOSTLY_BF16),
    "q8_0": (_Type.Q8_0, gguf.LlamaFileType.MOSTLY_Q8_0),
}
# llama.cpp adds these to float32 activations without converting them.
_ALWAYS_F32 = ("position_embd.weight", "token_types.weight")


def check_before_download(folder: Path, name: str, weights_file: str) -> None:
    """Refuse a model whose config, or the format of whose weights, rules out its conversion."""
    read_config(folder, name)
    if weights_file.startswith(PICKLED):
        require_torch(name)


def converter_version(folder: Path, name: str) -> int:
    """The version that last changed this model's GGUF. It is part of the cache's key.

    Whenever the output changes for some models, return a higher number for those.
    """
    architecture, config = read_config(folder, name)
    check_casing(folder, name)  # an earlier version's GGUF mustn't stand in for a refusal
    retires_pieces = f"##{SPACE}".encode() in vocabulary_file(folder).read_bytes()
    names_gelu = architecture.gguf_name == "bert" and config["hidden_act"] != "gelu"
    return 2 if is_bidirectional_decoder(config) or retires_pieces or names_gelu else 1


def check_weight_type(weights: str) -> None:
    """Refuse a type in which the converter can't store matrices."""
    if weights not in _WEIGHTS:
        raise InputError(f"The weight type {weights!r} is not one of {first_few(_WEIGHTS)}.")


def convert_folder(folder: Path, output: Path, name: str, weights: str) -> None:
    """Convert the model in a folder, storing its matrices as `weights`."""
    matrix_type, file_type = _WEIGHTS[weights]
    architecture, config = read_config(folder, name)
    check_casing(folder, name)
    writer = gguf.GGUFWriter(output, architecture.gguf_name)
    writer.add_name(name)
    writer.add_file_type(file_type)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    with converting(name):
        tensors = read_tensors(folder, architecture, config) + architecture.describe(config, writer)
        tokenizer = load_tokenizer(folder)
        add_vocabulary(folder, config, tokenizer, writer)
        _write(writer, tensors, matrix_type, name)
    check_vocabulary(tokenizer, output, name)


def _write(writer: gguf.GGUFWriter, tensors: list[Tensor], matrix_type: _Type, name: str) -> None:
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


def _storage(tensor: Tensor, matrix_type: _Type) -> _Type:
    if len(tensor.shape) == 1 or tensor.name in _ALWAYS_F32:
        return _Type.F32
    return _Type.F16 if tensor.shape[-1] % gguf.GGML_QUANT_SIZES[matrix_type][0] else matrix_type
