"""Are words that the tokenizer cuts into many pieces read less well?"""

from collections.abc import Iterator

import numpy as np

from wazn.packages.bundle import Bundle, Position
from wazn.packages.report.findings import AccuracyByTokens, Predictions, ProbeName


def accuracy_by_tokens(
    bundle: Bundle,
    stored: Predictions,
    layers: tuple[int, ...],
    text: str | None,
    first_row: int = 0,
) -> Iterator[AccuracyByTokens]:
    """A row for each number of tokens among the test words, unless the bundle located no word."""
    if not bundle.has("tokens/span") or all(v.position is Position.FINAL for v in bundle.views):
        return
    rows = np.array(stored.items["row"], int) - first_row
    answers = stored.probes[ProbeName.of(layers)]
    counts = np.diff(bundle.array("tokens/span")[rows], axis=1).ravel()
    for count in np.unique(counts).tolist():
        truth = stored.truth[(alike := counts == count)]
        yield AccuracyByTokens(
            stored.bundle,
            stored.target,
            layers=layers,
            tokens=count,
            items=len(truth),
            accuracy=float(np.mean(answers[alike] == truth)),
            text_accuracy=None
            if text is None
            else float(np.mean(stored.probes[text][alike] == truth)),
        )
