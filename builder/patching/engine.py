"""What runs trials, and what decoders and masked models share in doing so."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from wazn.builder.capture.decoding import Ids
from wazn.builder.llama.model import Model
from wazn.builder.llama.native import llama
from wazn.builder.patching.interventions import Trial
from wazn.packages.arrays import Floats
from wazn.packages.errors import InputError
from wazn.packages.patching.scores import UNPATCHED

_TOLERANCES = {"F32": 0.1, "F16": 0.1, "BF16": 0.5}
_QUANTISED_TOLERANCE = 1.0
"""In log-probability. Such a model rounds its activations otherwise in another batch."""


@dataclass(frozen=True)
class TrialBatch[Q]:
    """Trials that are run together. The sizes are upper bounds."""

    trials: Sequence[Trial[Q]]
    clean_tokens: int
    patched_tokens: int
    sequences: int

    @property
    def scores(self) -> int:
        return sum(trial.scores for trial in self.trials)


class Engine[Q](Protocol):
    """It answers queries of the type `Q`: a clean pass once, and then a pass for each layer."""

    @property
    def model(self) -> Model: ...

    def described(self) -> dict[str, Any]:
        """For the provenance."""

    def check(self, text: Ids) -> None:
        """Refuse the model unless a prompt that is patched with its own states is unchanged."""

    def pack(self, trials: Sequence[Trial[Q]]) -> list[TrialBatch[Q]]:
        """Cut trials, in their order, into batches."""

    def cost(self, batch: TrialBatch[Q]) -> int:
        """Roughly its work, counting one for a token's passage through a block."""

    def run(self, batches: Sequence[TrialBatch[Q]], part: slice = ...) -> Generator[Floats]:
        """Yield the scores of each batch in `part`, by trial, run, layer and then query."""


def queries_of[Q](trials: Iterable[Trial[Q]]) -> list[Q]:
    return [query for trial in trials for run in trial.runs for query in run.queries]


def queries_by_layer[Q](model: Model, batch: TrialBatch[Q]) -> list[tuple[int, dict[int, Q]]]:
    """For each layer, its queries by their places among the batch's scores."""
    by_layer: dict[int, dict[int, Q]] = defaultdict(dict)
    runs = (run for trial in batch.trials for run in trial.runs)
    asked = ((layer, query) for run in runs for layer in run.layers for query in run.queries)
    for place, (layer, query) in enumerate(asked):
        # An unpatched pass is one that starts from its own states, and the last block's suffice.
        by_layer[model.layers - 1 if layer == UNPATCHED else layer][place] = query
    return sorted(by_layer.items())


def head_cost(model: Model) -> float:
    """That of predicting one token, in the unit of `Engine.cost`."""
    head = model.tokenizer.size * model.width
    return model.layers * head / max(int(llama.llama_model_n_params(model.handle)) - head, 1)


def checked_layers(model: Model) -> list[int]:
    return sorted({0, model.layers // 2, model.layers - 1})


def check_unchanged(model: Model, self_patched: Floats, plain: Floats) -> None:
    """`self_patched` has the log-probabilities of `plain` for each of the `checked_layers`."""
    error = abs(self_patched.reshape(-1, len(plain)) - plain).max()
    if not error <= _TOLERANCES.get(model.quantisation, _QUANTISED_TOLERANCE):
        raise refusal(
            model,
            f"patching a prompt with its own states moves a log-probability by {error:.2g}, so "
            "its blocks depend on more than the residual stream",
        )


def refusal(model: Model, cause: str) -> InputError:
    return InputError(
        f"Can't patch {model.path.name}, of architecture {model.architecture}: {cause}."
    )
