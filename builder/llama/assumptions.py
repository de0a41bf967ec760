"""Settings that some GGUF headers lack, and for which llama.cpp's default is wrong."""

import unicodedata
from collections.abc import Callable, Iterable

LOWERCASE = "tokenizer.ggml.normalizer.lowercase"
STRIP_ACCENTS = "tokenizer.ggml.normalizer.strip_accents"

_TELLING_SHARE = 1 / 2_000
"""Of a vocabulary. Fewer capitals or accents than this may be strays that no text reaches."""


def missing_settings(metadata: Callable[[str], str], pieces: Iterable[str]) -> dict[str, bool]:
    """What to tell llama.cpp about a model, given its header and its vocabulary."""
    settings: dict[str, bool] = {}
    # Its checkpoints are bidirectional, but llama.cpp's converter doesn't write that down.
    causal = "llama-embed.attention.causal"
    if metadata("general.architecture") == "llama-embed" and not metadata(causal):
        settings[causal] = False
    if metadata("tokenizer.ggml.model") == "bert" and not metadata(LOWERCASE):
        settings |= {k: v for k, v in _normaliser(list(pieces)).items() if not metadata(k)}
    return settings


def _normaliser(pieces: list[str]) -> dict[str, bool]:
    """A vocabulary was learnt from normalised text, so it shows what the normaliser lets through.

    llama.cpp would lower-case every text and strip its accents, which include hamza and the vowels.
    """
    words = [piece for piece in pieces if not piece.startswith(("[", "<"))]  # such as [PAD7]
    few = _TELLING_SHARE * len(words)
    cased = sum(word != word.lower() for word in words) > few
    accented = sum(map(_has_accent, words)) > few
    return {LOWERCASE: not cased, STRIP_ACCENTS: not (cased or accented)}


def _has_accent(word: str) -> bool:
    return any(unicodedata.category(sign) == "Mn" for sign in unicodedata.normalize("NFD", word))
