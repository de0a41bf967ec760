"""A llama.cpp context that evaluates batches."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wazn.builder.capture.model import Model
from wazn.builder.capture.native import llama, recent_errors
from wazn.builder.capture.trie import Batch
from wazn.packages.errors import InputError
from wazn.packages.runtime.environment import usable_processors


class Context:
    """Get one from `open_context`."""

    def __init__(self, model: Model, handle: Any, native_batch: Any) -> None:
        self.model, self.handle, self._batch = model, handle, native_batch

    def clear(self) -> None:
        """Forget every sequence."""
        if memory := llama.llama_get_memory(self.handle):
            llama.llama_memory_clear(memory, self.model.recurrent)

    def use_threads(self, count: int) -> None:
        llama.llama_set_n_threads(self.handle, count, count)

    def logits(self, node: int) -> NDArray[np.float32]:
        """The logits of a flagged node of the last batch; valid until the next one."""
        pointer = llama.llama_get_logits_ith(self.handle, node)
        return np.ctypeslib.as_array(pointer, (self.model.tokenizer.size,))

    def evaluate(self, batch: Batch, outputs: list[int]) -> None:
        """Run one batch, flagging the nodes in `outputs`."""
        native, flagged = self._batch, set(outputs)
        native.n_tokens = len(batch.tokens)
        for node, sequences in enumerate(batch.sequences):
            native.token[node] = batch.tokens[node]
            native.pos[node] = batch.positions[node]
            native.logits[node] = node in flagged
            native.n_seq_id[node] = len(sequences)
            sequence_ids = native.seq_id[node]
            for index, sequence in enumerate(sequences):
                sequence_ids[index] = sequence
        with _signals_held():
            status = llama.llama_decode(self.handle, native)
        if status:
            raise InputError(
                f"llama.cpp failed on {self.model.path.name} (status {status}): {recent_errors()}"
            )


@contextmanager
def open_context(
    model: Model,
    capacity: int,
    sequences: int,
    threads: int | None,
    callback: Any = None,
    growth: int = 0,
) -> Iterator[Context]:
    """A context that holds `capacity` tokens of up to `sequences` prompts, in one cache.

    Each prompt may then grow by `growth` tokens.
    """
    params = llama.llama_context_default_params()
    # One physical batch, so that the callback sees each tensor once and in our order.
    # ggml aligns tensors to 32 bytes. At some sizes all activations then straddle cache lines,
    # which makes AVX-512 a third slower; at a multiple of 64 tokens none does.
    params.n_batch = params.n_ubatch = -(-max(capacity, sequences) // 64) * 64
    params.n_ctx = params.n_batch + growth * sequences
    params.n_seq_max = sequences
    params.kv_unified = params.swa_full = True
    params.n_threads = params.n_threads_batch = threads or usable_processors()
    params.pooling_type = llama.LLAMA_POOLING_TYPE_NONE
    params.op_offload = params.offload_kqv = False
    if callback is not None:
        params.cb_eval = callback
    handle = llama.llama_init_from_model(model.handle, params)
    if not handle:
        raise InputError(f"llama.cpp can't run {model.path.name}: {recent_errors()}")
    native_batch = llama.llama_batch_init(params.n_batch, 0, sequences)
    try:
        yield Context(model, handle, native_batch)
    finally:
        llama.llama_batch_free(native_batch)
        llama.llama_free(handle)


@contextmanager
def _signals_held() -> Iterator[None]:
    """Deliver Ctrl-C after the block. Raised on entering a ctypes callback, it would be lost."""
    on_main = threading.current_thread() is threading.main_thread()
    arrived: list[int] = []
    handlers = {
        number: signal.signal(number, lambda caught, _: arrived.append(caught))
        for number in (signal.SIGINT, signal.SIGTERM)
        if on_main and callable(signal.getsignal(number))
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for caught in arrived:
            signal.raise_signal(caught)
