"""Before the long work, check on a few of its own prompts that the shortcuts change no state."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wazn.builder.capture.batching import Batching, plan_batches, texts_of
from wazn.builder.capture.model import Model
from wazn.builder.capture.states import States, capture
from wazn.packages.bundle import Tokens

log = logging.getLogger(__name__)

_SAMPLE = 4
_TOLERANCES = {"F32": 0.01, "F16": 0.01, "BF16": 0.05}
_QUANTISED_TOLERANCE = 0.15
"""Such a model rounds its activations to 8 bits, and rounds them otherwise in another batch."""


def sound_batching(
    model: Model, prompts: Sequence[Tokens], positions: Sequence[str], threads: int | None = None
) -> Batching:
    """The fastest batching that gives the states of whole prompts, each run alone.

    `prompts` are sorted, so neighbours share the most. Those around the longest are tried, since
    it is the likeliest to outgrow a sliding window.
    """
    texts = texts_of(prompts)
    longest = max(range(len(texts)), key=lambda index: len(texts[index][0].ids))
    sample = [word for text in texts[max(0, longest + 1 - _SAMPLE) :][:_SAMPLE] for word in text]

    def run(batching: Batching) -> States:
        batches = list(capture(model, sample, positions, batching, threads))
        return {view: np.hstack([batch[view] for batch in batches]) for view in batches[0]}

    alone, planned = Batching(len(texts[longest][0].ids), 1, False), plan_batches(model, prompts)
    expected = run(alone)
    tolerance = _TOLERANCES.get(model.quantisation, _QUANTISED_TOLERANCE)
    unshared = replace(planned, shared_prefixes=False, whole_prompts=True)
    for batching in dict.fromkeys([planned, unshared]):
        if (
            not (error := largest_error(run(batching), expected)) > tolerance
        ):  # or NaN, refused later
            return batching
        log.info(
            "%s changes the states of %s by %.0f%%, so it is built more slowly, without that.",
            "Running prompts together"
            if batching == unshared
            else "Skipping repeated or later tokens",
            model.path.name,
            100 * error,
        )
    return alone


def largest_error(found: States, expected: States) -> float:
    """The largest distance between two states, as a share of the expected state's length."""
    tiny = np.finfo(np.float32).tiny
    return max(
        float(
            np.max(
                np.linalg.norm(found[view] - states, axis=2)
                / (np.linalg.norm(states, axis=2) + tiny)
            )
        )
        for view, states in expected.items()
    )
