"""How well a model answers, with intervals that treat a root's items as one cluster."""

from collections.abc import Iterator

import numpy as np

from wazn.audit.inference.regression import clustered_fit
from wazn.audit.inference.shares import clustered_share
from wazn.packages.arrays import Floats
from wazn.packages.bundle import Bundle
from wazn.packages.errors import InputError
from wazn.packages.report.findings import Behaviour

SHARES = ("strict", "letters", "lenient", "first_token_correct")
GAP = "real − nonce"


def summarise_answers(bundle: Bundle, name: str) -> Iterator[Behaviour]:
    """Each measure by kind of prompt and lexicality, the strict score by pattern, and the gap."""
    items = bundle.items
    try:
        counts = np.array([float(cell or "nan") for cell in items["word_tokens"]])
    except ValueError as error:
        raise InputError(f"{bundle.path}: /items/word_tokens must hold numbers.") from error
    measures = {"word_tokens": counts}
    if bundle.has("behaviour"):
        for measure in (*SHARES, "expected_logprob"):
            measures[measure] = np.full(len(items), np.nan)
            measures[measure][bundle.array("behaviour/item")] = bundle.array(f"behaviour/{measure}")
    kinds, lexicality, patterns, groups = (
        np.array(items[n]) for n in ("kind", "lexicality", "pattern", "group")
    )
    for kind in dict.fromkeys(kinds.tolist()):
        for measure, values in measures.items():
            usable = (kinds == kind) & np.isfinite(values)
            sides = {side: usable & (lexicality == side) for side in ("nonce", "real")}
            for side, on_side in sides.items():
                for pattern in [
                    None,
                    *(dict.fromkeys(patterns[on_side].tolist()) if measure == "strict" else ()),
                ]:
                    kept = on_side if pattern is None else on_side & (patterns == pattern)
                    if len(set(groups[kept])) > 1:
                        mean, interval = _mean(values[kept], groups[kept], measure in SHARES)
                        yield Behaviour(
                            name, kind, side, pattern, measure, int(kept.sum()), mean, interval
                        )
            # Real roots lack some patterns, so the gap is taken within the patterns that both have.
            both = sorted(set(patterns[sides["nonce"]]) & set(patterns[sides["real"]]))
            kept = usable & np.isin(patterns, both)
            if both and kept.sum() > len(both) + 1:
                design = np.column_stack([sides["real"][kept], patterns[kept][:, None] == both])
                gap, interval, _ = clustered_fit(values[kept], design.astype(float), groups[kept])
                yield Behaviour(name, kind, GAP, None, measure, int(kept.sum()), gap, interval)


def _mean(values: Floats, groups: np.ndarray, is_share: bool) -> tuple[float, tuple[float, float]]:
    if is_share:
        return clustered_share(values, groups)
    return clustered_fit(values, np.ones((len(values), 1)), groups)[:2]
