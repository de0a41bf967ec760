"""A llama.cpp context that evaluates batches."""

import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wazn.builder.llama.kernels import Kernels
from wazn.builder.llama.model import Model
from wazn.builder.llama.native import NO_OPERATION, llama, recent_errors, replace_operation
from wazn.builder.llama.trie import Batch
from wazn.packages.errors import InputError
from wazn.packages.runtime.blas import blas_threads
from wazn.packages.runtime.environment import usable_processors

Callback = Callable[[int, bool, Any], bool]
"""It is asked whether it wants each node, and shown those once computed. False then stops."""


class _Visitor:
    """Shows a graph's nodes to the context's callback, and has the kernels compute some."""

    def __init__(self, callback: Callback | None, kernels: Kernels) -> None:
        self._callback, self.kernels, self._wanted = callback, kernels, False
        self.failure: BaseException | None = None
        self.stopped = False
        self._skipped: int | None = None

    def __call__(self, tensor: int, ask: bool, data: Any) -> bool:
        if self.stopped or self.failure is not None:
            return self._skip(tensor, ask)
        try:
            if ask:
                self._wanted = bool(self._callback and self._callback(tensor, True, data))
                return self.kernels.take(tensor) or self._wanted
            self.kernels.compute(tensor)
            if self._callback and self._wanted:
                self.stopped = not self._callback(tensor, False, data)
            return not self.stopped
        except BaseException as error:  # ctypes would swallow it
            self.failure = error
            return ask

    def _skip(self, tensor: int, ask: bool) -> bool:
        """Stop at this node too, and leave it uncomputed.

        False ends only one back end's part of the graph, and on a Mac the BLAS has parts too.
        """
        if ask:
            self._skipped = replace_operation(tensor, NO_OPERATION)
        elif self._skipped is not None:
            replace_operation(tensor, self._skipped)
            self._skipped = None
        return ask


class Context:
    """Get one from `open_context`."""

    def __init__(self, model: Model, handle: Any, native_batch: Any, visitor: _Visitor) -> None:
        self.model, self.handle, self._batch, self._visitor = model, handle, native_batch, visitor

    def clear(self) -> None:
        """Forget every sequence."""
        if memory := llama.llama_get_memory(self.handle):
            llama.llama_memory_clear(memory, self.model.recurrent)

    def fork(self, sequence: int, copy: int) -> None:
        """Start the sequence `copy` where another stands."""
        llama.llama_memory_seq_cp(llama.llama_get_memory(self.handle), sequence, copy, -1, -1)

    def use_threads(self, count: int) -> None:
        llama.llama_set_n_threads(self.handle, count, count)
        self._visitor.kernels.threads = count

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
        self._visitor.stopped = False
        with _signals_held():
            status = llama.llama_decode(self.handle, native)
        if self._visitor.failure is not None:
            raise self._visitor.failure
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
    callback: Callback | None = None,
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
    params.op_offload = params.offload_kqv = bool(model.gpu)
    with ExitStack() as stack:
        stack.enter_context(blas_threads(1))  # the kernels deal out their own work
        helpers = stack.enter_context(ThreadPoolExecutor(usable_processors()))
        visitor = _Visitor(callback, Kernels(helpers, model.exact_gelu))
        params.cb_eval = llama.ggml_backend_sched_eval_callback(visitor)
        if not (handle := llama.llama_init_from_model(model.handle, params)):
            raise InputError(f"llama.cpp can't run {model.path.name}: {recent_errors()}")
        stack.callback(llama.llama_free, handle)
        native_batch = llama.llama_batch_init(params.n_batch, 0, sequences)
        stack.callback(llama.llama_batch_free, native_batch)
        context = Context(model, handle, native_batch, visitor)
        context.use_threads(params.n_threads)
        yield context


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
