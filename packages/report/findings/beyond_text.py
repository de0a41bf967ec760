"""What a model's layers add to the text."""

from dataclasses import dataclass, field

from wazn.packages.report.findings.common import INLINE, About, Interval
from wazn.packages.report.findings.inference import Gain, Score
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


@dataclass(frozen=True)
class LayerGain(About):
    """The same gain for one layer, with no verdict."""

    layer: int
    delta: float
    interval: Interval
