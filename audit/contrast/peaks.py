"""Where is each curve's peak? This follows from the stored predictions alone."""

from collections.abc import Iterator, Sequence

import numpy as np

from wazn.audit.contrast.verdicts import held_out
from wazn.audit.inference.bands import best_set, simultaneous_band
from wazn.audit.inference.estimates import Estimates
from wazn.audit.settings import Settings
from wazn.packages.report.findings import Peak, Predictions, ProbeName, Reads


def find_peaks(predictions: Sequence[Predictions], settings: Settings) -> Iterator[Peak]:
    """For an audit's predictions, which hold a probe on every layer of each curve."""
    for stored in predictions:
        layers = sum(name.reads is Reads.LINEAR and len(name.layers) == 1 for name in stored.names)
        if stored.view is None or layers < 2:
            continue
        answers = np.array([stored.probes[ProbeName.of([layer])] for layer in range(layers)])
        curve = Estimates.of_probes(held_out(stored), answers)
        band = simultaneous_band(curve, settings.rng("band")).clip(0, 1)
        yield Peak(
            stored.bundle,
            stored.target,
            position=stored.position,
            site=stored.view.site.value,
            kind=stored.source.get("kind"),
            lexicality=stored.source.get("lexicality"),
            layers=tuple(best_set(curve, settings.rng("peak"))),
            band=[(low, high) for low, high in band.tolist()],
        )
