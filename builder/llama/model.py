"""A GGUF model, loaded."""

import ctypes
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gguf

from wazn.builder.llama.assumptions import missing_settings
from wazn.builder.llama.devices import find_gpus
from wazn.builder.llama.native import llama, recent_errors
from wazn.builder.llama.tokenizer import Tokenizer
from wazn.packages.errors import InputError

MAX_PROMPT_TOKENS = 8_192
_NO_DEVICES = ctypes.c_void_p()
"""An empty list. Without it, llama.cpp would take memory on every GPU that it finds."""


class Model:
    """A model's handle and the facts that capture depends on. Get one from `open_model`."""

    def __init__(self, path: Path, handle: Any, assumed: Mapping[str, bool], gpu: str) -> None:
        self.path, self.handle = path, handle
        self.gpu = gpu
        """The name of what it runs on; empty on the CPU."""
        self.assumed = dict(assumed)
        """The settings that its header lacks, and that llama.cpp was told."""
        self.architecture = self.metadata("general.architecture")
        self.tokenizer = Tokenizer(llama.llama_model_get_vocab(handle), self.metadata)
        self.layers: int = llama.llama_model_n_layer(handle)
        self.width: int = llama.llama_model_n_embd(handle)
        self.max_tokens: int = min(llama.llama_model_n_ctx_train(handle), MAX_PROMPT_TOKENS)
        if not llama.llama_model_n_swa(handle):
            # llama.cpp ignores Phi-3's sliding window, which is right only for what fits inside.
            self.max_tokens = min(self.max_tokens, self._size("attention.sliding_window"))
        self.short_context = self._size("rope.scaling.original_context_length")
        """In a larger cache Phi-3 takes the positions of long texts, however short the prompts."""
        activation = self.metadata("bert.hidden_activation") or "gelu"
        self.exact_gelu = self.architecture == "bert" and activation == "gelu"
        """llama.cpp gives BERT the tanh approximation, which puts XLM-RoBERTa's states 3% off."""
        self.recurrent: bool = llama.llama_model_is_recurrent(
            handle
        ) or llama.llama_model_is_hybrid(handle)

    def metadata(self, key: str) -> str:
        """A scalar from the GGUF's header, as text; empty if it is absent."""
        size = llama.llama_model_meta_val_str(self.handle, key.encode(), None, 0) + 1
        buffer = ctypes.create_string_buffer(max(size, 1))
        llama.llama_model_meta_val_str(self.handle, key.encode(), buffer, len(buffer))
        return buffer.value.decode(errors="replace")

    def _size(self, key: str) -> int:
        """A limit from the header, where nothing or 0 means that there is none."""
        stated = self.metadata(f"{self.architecture}.{key}")
        return (stated.isdecimal() and int(stated)) or sys.maxsize

    def refusal(self, cause: str) -> InputError:
        """The error for a model whose states can't be captured rightly."""
        return InputError(
            f"Can't capture {self.path.name}, of architecture {self.architecture}: {cause}. "
            "States that were captured with another tool can be bundled with `wazn import`."
        )

    @property
    def quantisation(self) -> str:
        """The weights' type, such as F16 or Q4_K_M."""
        names = {
            str(kind.value): kind.name.split("_", 1)[1]
            for kind in gguf.LlamaFileType
            if "_" in kind.name
        }
        return names.get(self.metadata("general.file_type"), "unknown")


@contextmanager
def open_model(path: Path, vocabulary_only: bool = False, gpu: bool = False) -> Iterator[Model]:
    """Load a model. A damaged file can abort the process: `try_model` it first."""
    device = find_gpus() if gpu else ""
    with _loaded(path, vocabulary_only, {}, device) as model:
        if not (assumed := missing_settings(model.metadata, model.tokenizer.vocabulary())):
            yield model
            return
    with _loaded(path, vocabulary_only, assumed, device) as model:
        yield model


@contextmanager
def _loaded(
    path: Path, vocabulary_only: bool, assumed: Mapping[str, bool], gpu: str
) -> Iterator[Model]:
    overrides = (llama.llama_model_kv_override * (len(assumed) + 1))()  # an empty key ends them
    for override, (key, value) in zip(overrides, assumed.items(), strict=False):
        override.tag, override.key = llama.LLAMA_KV_OVERRIDE_TYPE_BOOL, key.encode()
        override.value.val_bool = value
    params = llama.llama_model_default_params()
    params.n_gpu_layers = -1 if gpu else 0
    params.devices = None if gpu else ctypes.addressof(_NO_DEVICES)
    params.vocab_only = vocabulary_only
    params.kv_overrides = overrides
    handle = llama.llama_model_load_from_file(bytes(path), params)
    if not handle:
        cause = f"can't be loaded on {gpu}" if gpu else "is damaged or not a GGUF model"
        raise InputError(f"{path} {cause}. llama.cpp: {recent_errors()}")
    try:
        yield Model(path, handle, assumed, gpu)
    finally:
        llama.llama_model_free(handle)
