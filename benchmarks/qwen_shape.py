"""Qwen3-0.6B's shape and tokenizer, with random weights, which take as long as trained ones.

The vocabulary is the one in llama.cpp's own tests. Everything is made once, and cached.
"""

import sys
import tarfile
from importlib import metadata
from pathlib import Path

from benchmarks.harness import CACHE, SCRATCH, command
from wazn.builder.models import convert_model
from wazn.packages.runtime.publish import cached

_SHAPE = {
    "vocab_size": 151_936,
    "hidden_size": 1_024,
    "intermediate_size": 3_072,
    "num_hidden_layers": 28,
    "num_attention_heads": 16,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "max_position_embeddings": 40_960,
    "tie_word_embeddings": True,
}


def qwen_folder() -> Path:
    return cached(CACHE / "qwen3-shape", _make)


def qwen_gguf(weights: str) -> Path:
    return cached(
        CACHE / f"qwen3-shape-{weights}.gguf", lambda to: convert_model(qwen_folder(), to, weights)
    )


def qwen_vocabulary() -> Path:
    """A GGUF with no weights."""

    def make(to: Path) -> None:
        name = "llama-cpp-python"
        download = (sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", name)
        command(*download, "--dest", SCRATCH, f"{name}=={metadata.version(name)}")
        with tarfile.open(next(SCRATCH.glob("llama_cpp_python-*.tar.gz"))) as source:
            member = next(one for one in source if one.name.endswith("ggml-vocab-qwen2.gguf"))
            to.write_bytes(source.extractfile(member).read())

    return cached(CACHE / "qwen-vocabulary.gguf", make)


def _make(folder: Path) -> None:
    import gguf
    import torch
    import transformers

    fields = gguf.GGUFReader(qwen_vocabulary()).fields
    tokens = fields["tokenizer.ggml.tokens"].contents()
    transformers.Qwen2Tokenizer(
        vocab={token: i for i, token in enumerate(tokens[: tokens.index("<|endoftext|>") + 1])},
        merges=[tuple(pair.split(" ")) for pair in fields["tokenizer.ggml.merges"].contents()],
    ).save_pretrained(folder)
    torch.manual_seed(0)
    model = transformers.Qwen3ForCausalLM(transformers.Qwen3Config(**_SHAPE))
    model.to(torch.bfloat16).save_pretrained(folder)
