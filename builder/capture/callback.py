"""Copy the residual stream out of llama.cpp's graph as it is computed."""

import numpy as np
from numpy.typing import NDArray

from wazn.builder.capture import native
from wazn.builder.capture.model import Model
from wazn.packages.bundle.layout import SITES
from wazn.packages.errors import InputError

_NAMES = {"attn": "ffn_inp", "mlp": "l_out"}


class StateCallback:
    """The evaluation callback of one context.

    llama.cpp first asks of every node whether we want it, and shows us those once computed.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._slots = {
            f"{_NAMES[site]}-{layer}".encode(): (index, layer)
            for index, site in enumerate(SITES)
            for layer in range(model.layers)
        }
        self._last = (len(SITES) - 1, model.layers - 1)
        self._post_norm = model.architecture == "bert"
        self.callback = native.llama.ggml_backend_sched_eval_callback(self._visit)
        self.begin(0, [])

    def begin(self, tokens: int, outputs: list[int]) -> None:
        """Prepare for a batch of `tokens` nodes, of which `outputs` are kept."""
        shape = (len(SITES), self._model.layers)
        self._states = np.empty((*shape, len(outputs), self._model.width), np.float32)
        self._seen = np.zeros(shape, bool)
        self._tokens, self._outputs = tokens, outputs
        self._failure: BaseException | None = None
        self._slot: tuple[int, int] | None = None
        self._open_block: int | None = None
        self._previous = b""

    def finish(self) -> NDArray[np.float32]:
        """The batch's states, [site, layer, output, width]."""
        if self._failure is not None:
            raise self._failure
        for name, slot in self._slots.items():
            if not self._seen[slot]:
                raise self._refusal(f"llama.cpp's graph for it has no tensor {name.decode()}")
        return self._states

    def _visit(self, tensor: int, ask: bool, _: object) -> bool:
        try:
            if ask:
                self._slot = self._identify(tensor)
                return self._slot is not None
            return self._keep(tensor)
        except BaseException as error:  # ctypes would swallow it
            self._failure = error
            return False

    def _identify(self, tensor: int) -> tuple[int, int] | None:
        name = native.tensor_name(tensor)
        slot = self._slots.get(name)
        if self._post_norm:
            # BERT's block output has no name. It is the bias add of the norm after `ffn_inp`.
            if slot is not None:
                self._open_block = slot[1]
            elif (
                self._open_block is not None
                and self._previous.startswith(b"norm_w-")
                and native.tensor_operation(tensor) == b"ADD"
            ):
                slot, self._open_block = (SITES.index("mlp"), self._open_block), None
            self._previous = name
        return slot

    def _keep(self, tensor: int) -> bool:
        if self._slot is None or self._failure is not None:
            return False
        rows, width = native.tensor_rows(tensor), self._model.width
        # The last block keeps only the rows that were flagged as outputs.
        if (
            rows not in (self._tokens, len(self._outputs))
            or native.tensor_bytes(tensor) != 4 * rows * width
        ):
            name = native.tensor_name(tensor).decode()
            raise self._refusal(f"its tensor {name} is not one float32 vector for each token")
        values = np.empty((rows, width), np.float32)
        native.tensor_copy(tensor, values.ctypes.data, 0, values.nbytes)
        self._states[self._slot] = values[self._outputs] if rows == self._tokens else values
        self._seen[self._slot] = True
        return self._slot != self._last  # False stops the graph before the output projection

    def _refusal(self, cause: str) -> InputError:
        return InputError(
            f"Can't capture {self._model.path.name}, of architecture {self._model.architecture}: "
            f"{cause}. These are known to work: llama, qwen2, qwen3, gpt2 and bert."
        )
