"""Copy the residual stream out of llama.cpp's graph as it is computed."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from wazn.builder.capture.survey import survey
from wazn.builder.llama import native
from wazn.builder.llama.devices import original_name
from wazn.builder.llama.model import Model
from wazn.packages.bundle import Site


class StreamFollower(ABC):
    """The evaluation callback of one context. It follows the stream through each batch's graph.

    llama.cpp first asks of every node whether we want it, and shows us those once computed.
    """

    def __init__(self, model: Model) -> None:
        self._model, self._survey = model, survey(model)
        self._steps = self._survey.stream.steps
        self.callback = self._visit
        self._rewind()

    def _rewind(self) -> None:
        """Prepare for the next batch's graph."""
        self._latest, self._taken, self._candidates = self._survey.embeddings, 0, 0
        self._wanted: tuple[Site, int] | None = None

    def _check(self, arrived: bool) -> None:
        """Refuse the model if the last batch didn't reach the end of the stream."""
        if not arrived or self._wanted:
            raise self._model.refusal("its residual stream takes another course in some batches")

    def _visit(self, tensor: int, ask: bool, _: object) -> bool:
        return self._follow(tensor) if ask else self._keep(tensor)

    def _follow(self, tensor: int) -> bool:
        """Move on if this is the stream's next node, and say whether it is a site."""
        if self._taken == len(self._steps):
            return False
        step = self._steps[self._taken]
        if (
            not self._is_latest(native.tensor_operands(tensor)[step.operand])
            or native.tensor_operation(tensor).decode() != step.operation
        ):
            return False
        self._candidates += 1
        if self._candidates == step.occurrence:
            self._latest, self._taken, self._candidates = tensor, self._taken + 1, 0
            self._wanted = step.site
        return self._wanted is not None

    def _is_latest(self, operand: int) -> bool:
        if operand == self._latest or not (self._model.gpu and operand):
            return operand == self._latest
        return original_name(operand) == native.tensor_name(self._latest)

    def _rows(self, tensor: int, site: Site, layer: int, *possible: int) -> int:
        """A site's rows. The last block keeps only those that were flagged as outputs."""
        rows = native.tensor_rows(tensor)
        if rows not in possible or native.tensor_bytes(tensor) != 4 * rows * self._model.width:
            raise self._model.refusal(
                f"its site {site} of layer {layer} is not one float32 vector for each token"
            )
        return rows

    @abstractmethod
    def _keep(self, tensor: int) -> bool:
        """Deal with the site that was wanted, now computed, and say whether the graph goes on."""


class StateCallback(StreamFollower):
    """Copies out every site."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.begin(0, [])

    def begin(self, tokens: int, outputs: list[int]) -> None:
        """Prepare for a batch of `tokens` nodes, of which `outputs` are kept."""
        blocks, width = self._model.layers, self._model.width
        self._states = {
            site: np.empty((site.layers(blocks), len(outputs), width), np.float32)
            for site in self._survey.stream.sites
        }
        self._tokens, self._outputs = tokens, outputs
        self._rewind()

    def finish(self) -> dict[Site, NDArray[np.float32]]:
        """The batch's states at each site, [layer, output, width]."""
        self._check(self._taken == len(self._steps))
        return self._states

    def _keep(self, tensor: int) -> bool:
        if self._wanted is None:
            return False
        (site, layer), self._wanted = self._wanted, None
        rows = self._rows(tensor, site, layer, self._tokens, len(self._outputs))
        values = np.empty((rows, self._model.width), np.float32)
        native.tensor_copy(tensor, values.ctypes.data, 0, values.nbytes)
        self._states[site][layer] = values[self._outputs] if rows == self._tokens else values
        return self._taken < len(self._steps)  # False stops the graph before the output projection
