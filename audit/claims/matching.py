"""Is a bundle the one that a claim is about?"""

import re

from wazn.audit.claims.schema import Claims, Model
from wazn.packages.bundle import Bundle

_FILE_WORDS = re.compile(r"([-_.](gguf|b?f(p)?(16|32)|i?q\d(_\w+)?))+$")


def is_model(bundle: Bundle, model: Model) -> bool:
    """By the file's SHA-256 if the claim has one, else by name, whatever the quantisation."""
    if model.sha256:
        return bool(bundle.stated("model", "sha256") == model.sha256.lower())
    named = _bare(str(bundle.stated("model", "name"))) in map(_bare, (model.name, *model.aliases))
    return named and model.layers in (None, bundle.layers) and model.width in (None, bundle.width)


def mismatch(bundle: Bundle, claims: Claims) -> str | None:
    """Why a bundle of the right model still can't confirm or refute the claims, if so."""
    data, protocol = claims.data, claims.protocol
    if data.sha256 is None:
        return "the claims give no data.sha256 by which to know the paper's dataset"
    if bundle.stated("data", "sha256") != data.sha256.lower():
        return "it was built from another dataset"
    for split, size in [("train", data.train), ("dev", data.dev), ("test", data.test)]:
        if size not in (None, count := bundle.items["split"].count(split)):
            return f"it has {count:,} {split} items, not {size:,}"
    if protocol.position and not any(v.startswith(f"{protocol.position}/") for v in bundle.views):
        return f"it has no states at the position {protocol.position}"
    if protocol.prompt and bundle.stated("recipe", "prompt") != protocol.prompt:
        return "it was built with another prompt"
    return None


def _bare(name: str) -> str:
    """`Qwen/Qwen3-0.6B-GGUF:Qwen3-0.6B-Q8_0.gguf` → `qwen3-0.6b`."""
    return re.sub(r"[\s_]+", "-", _FILE_WORDS.sub("", re.split("[/:]", name.lower())[-1]))
