"""Is a bundle the one that a claim is about?"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from wazn.audit.claims.rows import Claim
from wazn.audit.claims.schema import Data, Model
from wazn.packages.bundle import Bundle

_FILE_WORDS = re.compile(r"([-_.](gguf|b?f(p)?(16|32)|i?q\d(_\w+)?))+$")


def is_model(bundle: Bundle, model: Model) -> bool:
    """By the file's SHA-256 if the claim has one, else by name, whatever the quantisation."""
    if bundle.stated("model", "untrained"):  # its random weights are those of no paper's model
        return False
    if model.sha256:
        return bool(bundle.stated("model", "sha256") == model.sha256.lower())
    named = _bare(str(bundle.stated("model", "name"))) in map(_bare, (model.name, *model.aliases))
    return named and model.layers in (None, bundle.layers) and model.width in (None, bundle.width)


def obstacle(claim: Claim, table: Sequence[Claim]) -> str | None:
    """Why no bundle can confirm or refute a row, if so."""
    row, protocol = claim.row, claim.protocol
    if protocol.probe in ("mlp", "other"):
        return "wazn fits only logistic and ridge probes"
    if protocol.folds not in (None, 1):
        return "it is a cross-validation, and a bundle has one split"
    if not claim.k:
        return "it gives neither its layers nor its k"
    if row.condition and not (row.position or row.prompt):
        return "it has no `position` or `prompt` to show which states its condition means"
    if any(other.row.identity == row.identity for other in table if other is not claim):
        return "another row has the same model and layers, and neither names its condition"
    return None


def mismatch(bundle: Bundle, data: Data, claim: Claim) -> str | None:
    """Why a bundle of the right model still can't confirm or refute a row, if so."""
    protocol, target = claim.protocol, claim.protocol.target.lower()
    if data.sha256 is None:
        return "the claims give no data.sha256 by which to know the paper's dataset"
    if bundle.stated("data", "sha256") != data.sha256.lower():
        return "it was built from another dataset"
    if target not in bundle.items:
        return f"it has no column {target}"
    splits = bundle.items["split"]
    labelled = Counter(s for s, label in zip(splits, bundle.items[target], strict=True) if label)
    for split, size in [("train", data.train), ("dev", data.dev)]:
        if size not in (None, splits.count(split), labelled[split]):
            return f"it has {splits.count(split):,} {split} items, not {size:,}"
    if labelled["test"] != claim.test:
        return f"it has {labelled['test']:,} test items, not {claim.test:,}"
    if protocol.position and not any(v.startswith(f"{protocol.position}/") for v in bundle.views):
        return f"it has no states at the position {protocol.position}"
    if protocol.prompt and bundle.stated("recipe", "prompt") != protocol.prompt:
        return "it was built with another prompt"
    if not any(in_our_numbering(claim, bundle.layers)):
        return f"the row's layers are not among its {bundle.layers} blocks"
    return None


def in_our_numbering(claim: Claim, depth: int) -> Iterator[Claim]:
    """The row with the first block as layer 0, for each way that the paper may have numbered it."""
    listed = [layers for layers in (claim.layers, *(claim.row.control_layers or ())) if layers]
    stated = claim.protocol.first_layer
    for first in [0] if not listed else [0, 1] if stated is None else [stated]:
        sets = [tuple(sorted({layer - first for layer in layers})) for layers in listed]
        if (claim.k or 0) <= depth and all(0 <= s[0] <= s[-1] < depth for s in sets):
            layers = sets.pop(0) if claim.layers else None
            row = claim.row.model_copy(update={"control_layers": tuple(sets) or None})
            yield replace(claim, row=row, layers=layers)


def _bare(name: str) -> str:
    """`Qwen/Qwen3-0.6B-GGUF:Qwen3-0.6B-Q8_0.gguf` → `qwen3-0.6b`."""
    return re.sub(r"[\s_]+", "-", _FILE_WORDS.sub("", re.split("[/:]", name.lower())[-1]))
