"""The nonce study on Qwen3-8B's shape at Q4_K_M, with random weights: [BLOCKS [ROOTS]].

Its 5 GB file is written anew each time. Random weights never end a line, so every answer runs to
the limit of its length, which is the slowest case.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np

from benchmarks.harness import SCRATCH, command, header, row
from benchmarks.qwen_shape import qwen_vocabulary
from wazn.packages.bundle import open_bundle

WIDTH, MLP, HEADS, KV_HEADS, HEAD, VOCABULARY = 4_096, 12_288, 32, 8, 128, 151_936
PATTERNS = "fa3ala,maf3ūl"

_Type = gguf.GGMLQuantizationType


def tensors(blocks: int) -> Iterator[tuple[str, tuple[int, ...], _Type]]:
    """llama.cpp's Q4_K_M gives 6 bits to the output, and to two matrices of half the blocks."""
    yield "token_embd", (VOCABULARY, WIDTH), _Type.Q4_K
    yield "output", (VOCABULARY, WIDTH), _Type.Q6_K
    yield "output_norm", (WIDTH,), _Type.F32
    for block in range(blocks):
        inner = blocks // 8 <= block < 7 * blocks // 8 and (block - blocks // 8) % 3 != 2
        finer = _Type.Q4_K if inner else _Type.Q6_K
        for name, shape, kind in [
            ("attn_norm", (WIDTH,), _Type.F32),
            ("attn_q", (HEADS * HEAD, WIDTH), _Type.Q4_K),
            ("attn_k", (KV_HEADS * HEAD, WIDTH), _Type.Q4_K),
            ("attn_v", (KV_HEADS * HEAD, WIDTH), finer),
            ("attn_q_norm", (HEAD,), _Type.F32),
            ("attn_k_norm", (HEAD,), _Type.F32),
            ("attn_output", (WIDTH, HEADS * HEAD), _Type.Q4_K),
            ("ffn_norm", (WIDTH,), _Type.F32),
            ("ffn_gate", (MLP, WIDTH), _Type.Q4_K),
            ("ffn_up", (MLP, WIDTH), _Type.Q4_K),
            ("ffn_down", (WIDTH, MLP), finer),
        ]:
            yield f"blk.{block}.{name}", shape, kind


def random_values(shape: tuple[int, ...], kind: _Type, rng: np.random.Generator) -> np.ndarray:
    """Random bits, under scales that centre the weights with a deviation of about 0.02."""
    if kind == _Type.F32:
        return np.ones(shape, np.float32)
    size = np.prod(gguf.quant_shape_to_byte_shape(shape, kind))
    blocks = rng.bit_generator.random_raw(size // 8).view(np.uint8)
    blocks = blocks.reshape(-1, gguf.GGML_QUANT_SIZES[kind][1])
    if kind == _Type.Q4_K:  # a step and an offset, then eight factors for each in 12 bytes
        blocks[:, :16] = [*np.array([5e-4, 7.5 * 5e-4], "<f2").tobytes(), *[8] * 8, *[0x88] * 4]
    else:  # sixteen factors of ±1, then a step
        blocks[:, -18:] = [*[1, 255] * 8, *np.array(1e-3, "<f2").tobytes()]
    return blocks


def write_model(path: Path, blocks: int) -> Path:
    writer, rng = gguf.GGUFWriter(path, "qwen3"), np.random.default_rng(0)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_K_M)
    writer.add_block_count(blocks)
    writer.add_context_length(40_960)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(MLP)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_rope_freq_base(1e6)
    for name, field in gguf.GGUFReader(qwen_vocabulary()).fields.items():
        if name.startswith("tokenizer."):
            writer.add_key_value(name, field.contents(), *field.types)
    for name, shape, kind in tensors(blocks):
        size = int(np.prod(gguf.quant_shape_to_byte_shape(shape, kind)))
        writer.add_tensor_info(f"{name}.weight", shape, np.dtype("f4"), size, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for _, shape, kind in tensors(blocks):
        writer.write_tensor_data(random_values(shape, kind, rng))
    writer.close()
    return path


def main(blocks: int = 36, roots: int = 3) -> None:
    model, output = write_model(SCRATCH / "8b.gguf", blocks), SCRATCH / "nonce.h5"
    study = ["--nonce", roots, "--real", 0, "--patterns", PATTERNS]
    cost = command("wazn", "build", "nonce", "--model", model, *study, "-o", output)
    with open_bundle(output) as bundle:
        stimuli = len(bundle.array("behaviour/item"))
    weights = sum(np.prod(shape) for _, shape, _ in tensors(blocks))
    header("Model", "Its file, GB", "Stimuli", "`wazn build nonce`, s", "Peak GB")
    row(f"{weights / 1e9:.1f} billion weights", model.stat().st_size / 1e9, stimuli, *cost)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
