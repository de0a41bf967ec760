"""What a model's layers add to the text."""

from dataclasses import dataclass, field

from wazn.packages.report.findings.common import INLINE, About, Interval
from wazn.packages.report.findings.inference import Estimate, Gain, Nearby, Score
from wazn.packages.report.findings.verdicts import Verdict


@dataclass(frozen=True)
class BeyondText(About):
    """The text and the selected layers together, against the text alone."""

    k: int
    layers: tuple[int, ...]
    c: float
    baseline: str
    text_macro_f1: float
    score: Score = field(metadata=INLINE)
    gain: Gain = field(metadata=INLINE)
    p_holm: float = 1.0
    verdict: Verdict = Verdict.INCONCLUSIVE
    bits: Estimate | None = None
    """The same gain in bits an item."""
    lead_alone: float | None = None
    """The macro-F1 of the layers with no text, less that of the text."""
    nearby: list[Nearby] = field(default_factory=list)

    def includes(self, other: BeyondText) -> bool:
        """Whether these layers include the other's. The best K always include the best fewer."""
        tasks = {(row.bundle, row.target, row.position) for row in (self, other)}
        return len(tasks) == 1 and other.k < self.k


@dataclass(frozen=True)
class LayerGain(About):
    """The same gain for one layer, with no verdict."""

    layer: int
    delta: float
    interval: Interval
