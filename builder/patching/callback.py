"""Read the blocks' outputs from llama.cpp's graph, and start a later pass from one of them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from wazn.builder.capture.callback import StreamFollower
from wazn.builder.llama import native
from wazn.builder.llama.model import Model
from wazn.packages.arrays import Floats
from wazn.packages.bundle import Site


class PatchCallback(StreamFollower):
    """Each batch is evaluated inside `reading` or `starting_after`."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._layers = range(0)
        self._skipping = False
        self._skipped: dict[int, int] = {}
        """Each node that isn't computed, with its own operation."""
        self._reached: set[int] = set()

    @contextmanager
    def reading(self, tokens: int, outputs: list[int], kept: list[int]) -> Iterator[Floats]:
        """Yield an array [layer, node, width] that the batch fills for the nodes in `kept`.

        Of the last block there are only the `outputs`. No logits are computed.
        """
        layers, width = self._model.layers, self._model.width
        states = np.zeros((layers, len(kept), width), np.float32)

        def read(tensor: int, layer: int, nodes: list[int]) -> bool:
            values = np.zeros((tokens, width), np.float32)
            present = values[: len(nodes)].copy()
            native.tensor_copy(tensor, present.ctypes.data, 0, present.nbytes)
            values[nodes] = present
            states[layer] = values[kept]
            return layer < layers - 1

        with self._following(range(layers), tokens, outputs, read):
            yield states

    @contextmanager
    def starting_after(self, layer: int, states: Floats, outputs: list[int]) -> Iterator[None]:
        """Leave out the blocks up to `layer`, and take `states` [node, width] for their output."""

        def write(tensor: int, _: int, nodes: list[int]) -> bool:
            values = np.ascontiguousarray(states[nodes], np.float32)
            native.tensor_write(tensor, values.ctypes.data, 0, values.nbytes)
            self._skipping = False
            return True

        self._skipping, self._reached = True, {self._survey.embeddings}
        try:
            with self._following(range(layer, layer + 1), len(states), outputs, write):
                yield
        finally:
            self._skipping = False
            while self._skipped:  # llama.cpp may use this graph again
                native.replace_operation(*self._skipped.popitem())

    @contextmanager
    def _following(
        self,
        layers: range,
        tokens: int,
        outputs: list[int],
        handle: Callable[[int, int, list[int]], bool],
    ) -> Iterator[None]:
        self._layers, self._handle = layers, handle
        self._nodes = {len(outputs): outputs, tokens: list(range(tokens))}
        self._rewind()
        yield
        self._check(not self._layers)

    def _follow(self, tensor: int) -> bool:
        if not self._layers:
            return False
        if super()._follow(tensor) and self._wanted != (Site.MLP, self._layers[0]):
            self._wanted = None
        # What doesn't depend on the tokens, such as the attention mask, later blocks still need.
        if self._skipping and not self._reached.isdisjoint(native.tensor_operands(tensor)):
            self._reached.add(tensor)
            self._skipped[tensor] = native.replace_operation(tensor, native.NO_OPERATION)
        return self._wanted is not None

    def _keep(self, tensor: int) -> bool:
        if self._wanted is None:
            return False
        (site, layer), self._wanted, self._layers = self._wanted, None, self._layers[1:]
        rows = self._rows(tensor, site, layer, *self._nodes)
        return self._handle(tensor, layer, self._nodes[rows])
