"""Read the blocks' outputs from llama.cpp's graph, and start a later pass from one of them."""

from collections.abc import Callable, Iterator, Sequence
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
        self._layers: Sequence[int] = ()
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
            states[layer] = self._copy(tensor, nodes, tokens)[kept]
            return layer < layers - 1

        with self._following(range(layers), tokens, outputs, read):
            yield states

    @contextmanager
    def starting_after(
        self, layer: int, states: Floats, outputs: list[int], read_last: bool = False
    ) -> Iterator[Floats]:
        """Leave out the blocks up to `layer`, and take `states` [node, width] for their output.

        With `read_last`, the batch fills the array [output, width] that is yielded with the last
        block's states, and stops there.
        """
        last = np.zeros((len(outputs), self._model.width), np.float32)

        def write_or_read(tensor: int, at: int, nodes: list[int]) -> bool:
            if at > layer:
                last[:] = self._copy(tensor, nodes, len(states))[outputs]
                return False
            values = np.ascontiguousarray(states[nodes], np.float32)
            native.tensor_write(tensor, values.ctypes.data, 0, values.nbytes)
            self._skipping = False
            return True

        layers = [layer, self._model.layers - 1] if read_last else [layer]
        self._skipping, self._reached = True, {self._survey.embeddings}
        try:
            with self._following(layers, len(states), outputs, write_or_read):
                yield last
        finally:
            self._skipping = False
            while self._skipped:  # llama.cpp may use this graph again
                native.replace_operation(*self._skipped.popitem())

    def _copy(self, tensor: int, nodes: list[int], tokens: int) -> Floats:
        """[node, width], from a tensor that has rows for `nodes` alone."""
        present = np.empty((len(nodes), self._model.width), np.float32)
        native.tensor_copy(tensor, present.ctypes.data, 0, present.nbytes)
        values = np.zeros((tokens, self._model.width), np.float32)
        values[nodes] = present
        return values

    @contextmanager
    def _following(
        self,
        layers: Sequence[int],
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
