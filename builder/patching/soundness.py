"""Refuse a model that can't be patched, or on which starting after a block goes wrong."""

from collections.abc import Sequence

import numpy as np

from wazn.builder.capture.decoding import Decoder, Ids
from wazn.builder.capture.survey import survey
from wazn.builder.llama.model import Model
from wazn.builder.patching.engine import run_batches
from wazn.builder.patching.interventions import Branch, CleanStates, Query, Run, Trial
from wazn.builder.patching.layout import pack_trials
from wazn.packages.errors import InputError

_TOLERANCES = {"F32": 0.1, "F16": 0.1, "BF16": 0.5}
_QUANTISED_TOLERANCE = 1.0
"""In log-probability. Such a model rounds its activations otherwise in another batch."""


def check_kind(model: Model) -> None:
    """Only a causal transformer has a next token, and a cache that branches can share."""
    if not survey(model).causal:
        raise _refusal(
            model, "it is an encoder, which predicts no next token. Choose a causal model"
        )
    if model.recurrent:
        raise _refusal(
            model,
            "it has recurrent layers, whose memory of a prompt lies outside the states that a "
            "patch replaces. Choose a model that has only attention",
        )


def check_branching(model: Model, texts: Sequence[Ids], threads: int | None) -> None:
    """A prompt that is patched with its own states must predict what it does in a plain pass."""
    text = max(texts, key=len)
    ((plain,),) = Decoder(model, len(text), False, threads).predict([(text, text[:1])])
    if not np.isfinite(plain.logits).all():
        raise InputError("The model's logits are NaN or infinite.")
    likeliest = np.argsort(plain.logits)[-8:].tolist()
    start = max(0, len(text) - 3)
    branch = Branch(text[:start], (CleanStates(text, start),))
    layers = sorted({0, model.layers // 2, model.layers - 1})
    trial = Trial(0, [Run("self", layers, [Query(branch, (token,)) for token in likeliest])])
    (scores,) = run_batches(model, pack_trials([trial]), threads)
    expected = plain.logits[likeliest] - plain.log_normaliser
    error = np.abs(scores.reshape(len(layers), -1) - expected).max()
    if not error <= _TOLERANCES.get(model.quantisation, _QUANTISED_TOLERANCE):
        raise _refusal(
            model,
            f"patching a prompt with its own states moves a log-probability by {error:.2g}, so "
            "its blocks depend on more than the residual stream",
        )


def _refusal(model: Model, cause: str) -> InputError:
    return InputError(
        f"Can't patch {model.path.name}, of architecture {model.architecture}: {cause}."
    )
