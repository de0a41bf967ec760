"""Before the long work, check on a few of its own prompts that the shortcuts change no state."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wazn.builder.capture.batching import Batching, plan_batches, texts_of
from wazn.builder.capture.states import States, capture
from wazn.builder.llama.model import Model, open_model
from wazn.packages.bundle import Tokens
from wazn.packages.errors import InputError

log = logging.getLogger(__name__)

_SAMPLE = 4
_TOLERANCES = {"F32": 0.01, "F16": 0.01, "BF16": 0.05}
_QUANTISED_TOLERANCE = 0.15
"""Such a model rounds its activations to 8 bits, and rounds them otherwise in another batch."""
_GPU_TOLERANCE = 0.05
"""GPUs may add up a product in F16."""


def sound_batching(
    model: Model, prompts: Sequence[Tokens], positions: Sequence[str], threads: int | None = None
) -> Batching:
    """The fastest batching that gives the states of whole prompts, each run alone.

    `prompts` are sorted, so neighbours share the most. Those around the longest are tried, since
    it is the likeliest to outgrow a sliding window. On a GPU they must also give the CPU's states.
    """
    texts = texts_of(prompts)
    longest = max(range(len(texts)), key=lambda index: len(texts[index][0].ids))
    sample = [text[-1] for text in texts[max(0, longest + 1 - _SAMPLE) :][:_SAMPLE]]

    def run(batching: Batching, on: Model = model) -> States:
        batches = list(capture(on, sample, positions, batching, threads))
        return {view: np.hstack([batch[view] for batch in batches]) for view in batches[0]}

    alone, planned = Batching(len(texts[longest][0].ids), 1, False), plan_batches(model, prompts)
    expected = run(alone)
    tolerance = _TOLERANCES.get(model.quantisation, _QUANTISED_TOLERANCE)
    if model.gpu:
        tolerance = max(tolerance, _GPU_TOLERANCE)
        with open_model(model.path) as on_cpu:
            _check_gpu(model, largest_error(expected, run(alone, on_cpu)), tolerance)
    if not all(np.isfinite(states).all() for states in expected.values()):
        return planned  # the model is at fault, and the bundle's writer will name the item
    unshared = replace(planned, shared_prefixes=False, whole_prompts=True)
    for batching in dict.fromkeys([planned, unshared]):
        error = largest_error(run(batching), expected)
        if error <= tolerance:
            return batching
        log.info(
            "%s %s, so it is built more slowly, without that.",
            "Running prompts together"
            if batching == unshared
            else "Skipping repeated or later tokens",
            f"changes the states of {model.path.name} by {error:.0%}"
            if np.isfinite(error)
            else f"makes the states of {model.path.name} NaN or infinite",
        )
    return alone


def _check_gpu(model: Model, error: float, tolerance: float) -> None:
    if error > tolerance:
        found = f"up to {error:.1%} off the CPU's" if np.isfinite(error) else "NaN or infinite"
        raise InputError(
            f"On {model.gpu}, the states of {model.path.name} are {found}, and the limit is "
            f"{tolerance:.0%}. Leave --gpu out."
        )
    log.info("On %s, the states tried are within %.2f%% of the CPU's.", model.gpu, 100 * error)


def largest_error(found: States, expected: States) -> float:
    """The largest distance between two states, as a share of the expected state's length.

    It is infinite if any state is not finite, so that it is within no tolerance.
    """
    largest = 0.0
    for view, states in expected.items():
        if not (np.isfinite(states).all() and np.isfinite(found[view]).all()):
            return np.inf
        wide = states.astype(np.float64)  # a square can overflow in float32
        lengths = np.linalg.norm(wide, axis=2) + np.finfo(np.float32).tiny
        largest = max(largest, float(np.max(np.linalg.norm(found[view] - wide, axis=2) / lengths)))
    return largest
